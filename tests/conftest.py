import pytest


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu"):
        from lpexplore.runtime import resolve_backend

        if resolve_backend("auto") != "cuda":
            pytest.skip("needs an NVIDIA GPU")
