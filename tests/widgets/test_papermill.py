"""Plain papermill, which sets nothing to tell a notebook that nobody is watching."""

import pytest

papermill = pytest.importorskip("papermill")
nbformat = pytest.importorskip("nbformat")

OPERATOR = """
import lpexplore as lp
def negate(x):
    assert len(x) < 9, "too long"
    return -x
op = lp.Op(negate, lambda x: -x, "(n)")
"""


def test_views_leave_one_still_picture_and_an_exception_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.delenv("LPEXPLORE_HEADLESS", raising=False)
    cells = [OPERATOR, "lp.explore(op, n=[1, 2])", "lp.plot(op.run(n=3))", "lp.explore(op, n=9)"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "3", "language": "python"}
    nbformat.write(notebook, tmp_path / "in.ipynb")
    with pytest.raises(papermill.PapermillExecutionError, match="too long"):
        papermill.execute_notebook(
            tmp_path / "in.ipynb", tmp_path / "out.ipynb", progress_bar=False
        )

    ran = [c for c in nbformat.read(tmp_path / "out.ipynb", 4).cells if c.cell_type == "code"]
    (explored,), (plotted,) = ran[1].outputs, ran[2].outputs
    assert set(explored.data) == {"text/html", "text/plain", "image/png"}
    assert set(plotted.data) == {"text/plain", "image/png"}
