import subprocess
import sys

import pytest

from cds_service.cohort import executor
from cds_service.cohort.executor import ClusterError, Executor, Lost

# Jobs are expressions, so that a worker need not import this file.
DIE = "__import__('os').kill(__import__('os').getpid(), 9)"


def test_a_killed_worker_costs_only_a_job_that_kills_every_time(tmp_path):
    mark = f"__import__('pathlib').Path({str(tmp_path / 'tried')!r})"
    once = f"7 if {mark}.exists() else {mark}.touch() or {DIE}"
    with Executor(2) as running:
        results = dict(running.run(eval, [once, DIE, "1", "2", "3"], label=""))
        assert results == {once: 7, DIE: Lost(), "1": 1, "2": 2, "3": 3}
        assert dict(running.run(abs, iter([-1, -2]), label="")) == {-1: 1, -2: 2}
        with pytest.raises(ZeroDivisionError):
            list(running.run(eval, ["1 / 0"], label=""))


def test_an_address_that_is_no_schedulers_is_named(monkeypatch):
    monkeypatch.setattr(executor, "CONNECT_SECONDS", 0.2)
    with pytest.raises(ClusterError, match="cannot reach the Dask scheduler nonsense://"):
        Executor(scheduler="nonsense://127.0.0.1")


def test_it_needs_neither_dask_nor_duckdb():
    hidden = "import sys; sys.modules.update(dask=None, distributed=None, duckdb=None); "
    use = "from cds_service.cohort.executor import Executor; Executor(1).__exit__()"
    assert subprocess.run([sys.executable, "-c", hidden + use], check=False).returncode == 0
