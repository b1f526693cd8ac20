import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import pytest

import lpexplore as lp
from tests.study.operators import ADD, add, add_formula, paired_op

AXES = {"rows": [1, 2], "width": range(1, 36), "seed": [0, 1], "backend": "cpu"}

SCRIPT = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
import lpexplore as lp

if __name__ == "__main__":  # what is defined here a worker cannot import, as in a notebook
    def cube(x):
        return x * x * x

    def positive(rng, shape):
        return rng.random(shape)

    op = lp.Op(lambda x: cube(x), cube, "(n)")
    axes = dict(n=[1, 300], x=[positive, "normal"])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = lp.sweep(op, executor=pool, **axes)
    assert there.to_record() == lp.sweep(op, **axes, path=sys.argv[1]).to_record()
"""


def process_pool(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


@pytest.fixture(scope="module")
def here():
    op = paired_op()  # a closure over a kernel, which plain pickle refuses
    return op, lp.sweep(op, **AXES).to_record()


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, process_pool])
def test_a_pool_gives_identical_results(here, pool):
    op, record = here
    with pool(2) as executor:
        result = lp.sweep(op, executor=executor, **AXES)
    assert result.to_record() == record
    assert result[0].inputs[0].shape == (1, 1)


def test_a_dask_cluster_gives_identical_results(here, tmp_path):
    distributed = pytest.importorskip("distributed")
    op, record = here
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with cluster, distributed.Client(cluster) as client:
        for executor in (client.get_executor(), client):
            assert lp.sweep(op, executor=executor, **AXES).to_record() == record


def test_an_operator_from_main_travels_and_another_process_resumes_its_file(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    for _ in range(2):
        subprocess.run([sys.executable, script, tmp_path / "saved.jsonl"], check=True)
    assert len(lp.Sweep.load(tmp_path / "saved.jsonl")) == 4


def test_threads_need_nothing_pickled():
    lock = threading.Lock()

    def locked_add(x, y):
        with lock:
            return add(x, y)

    with ThreadPoolExecutor(2) as executor:
        assert lp.sweep(ADD.replace(fn=locked_add), n=[1, 2], executor=executor).ok


def test_a_killed_worker_loses_no_finished_point(tmp_path):
    path, fuse = tmp_path / "saved.jsonl", tmp_path / "fuse"

    def fn(x, y):
        if len(x) == 6 and not fuse.exists():
            fuse.touch()
            os._exit(1)
        return x + y

    op = lp.Op(fn, add_formula, "(n),(n)")
    with process_pool(1) as executor, pytest.raises(BrokenProcessPool):
        lp.sweep(op, n=range(1, 300), executor=executor, path=path)
    assert [point.params["n"] for point in lp.Sweep.load(path)] == [1, 2, 3, 4, 5]
    resumed = lp.sweep(op, n=range(1, 300), path=path)
    assert resumed.to_record() == lp.sweep(op, n=range(1, 300)).to_record()


def test_an_interruption_cancels_what_has_not_started(tmp_path):
    calls, release = [], threading.Event()

    def fn(x, y):
        calls.append(len(x))
        if len(x) == 3:
            raise KeyboardInterrupt
        if len(x) > 3:
            release.wait(30)
        return add(x, y)

    op = lp.Op(fn, add_formula, "(n),(n)")
    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(KeyboardInterrupt):
            lp.sweep(op, n=range(1, 50), executor=executor, path=tmp_path / "saved")
        release.set()
    assert max(calls) <= 4
    assert len(lp.Sweep.load(tmp_path / "saved")) == 2
