import pytest

from lpexplore.limits import require_choice, require_memory


@pytest.mark.parametrize("value", ["c", None, ["a"]])
def test_a_wrong_choice_names_the_argument_and_the_choices(value):
    require_choice("letter", "a", {"a": 1, "b": 2})
    with pytest.raises(ValueError, match=r"unknown letter .*; choose from a, b"):
        require_choice("letter", value, {"a": 1, "b": 2})


def test_a_size_that_cannot_fit_is_refused_with_the_estimate():
    require_memory(2**27, "this")
    with pytest.raises(MemoryError, match=r"this needs about 1,048,576\.0 GiB"):
        require_memory(2**50, "this")
