import json

import ml_dtypes
import numpy as np
import pytest

from lpexplore.storage import header, plain, require_header, write_atomically


def test_plain_data_is_strict_json():
    value = {0.5: (np.nan, -np.inf, np.int64(3)), "x": np.array([1.5, np.inf], ml_dtypes.bfloat16)}
    text = json.dumps(plain(value), allow_nan=False)
    assert json.loads(text) == {"0.5": ["nan", "-inf", 3], "x": [1.5, "inf"]}
    with pytest.raises(TypeError, match="set"):
        plain({1})


def test_only_this_format_up_to_this_version_is_read():
    require_header(header("sweep", 1), "sweep", 2, "old.json")
    with pytest.raises(ValueError, match=r"new\.json has format version 3.*upgrade"):
        require_header(header("sweep", 3), "sweep", 2, "new.json")
    for document in (header("report", 1), [], None):
        with pytest.raises(ValueError, match="not an lpexplore sweep file"):
            require_header(document, "sweep", 2, "other.json")


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    write_atomically(tmp_path / "file", "µ")
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        write_atomically(tmp_path / "folder", b"new")
    assert (tmp_path / "file").read_text("utf-8") == "µ"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder"]
