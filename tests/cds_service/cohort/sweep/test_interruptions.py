"""Killed sweeps and killed workers, with real processes."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

from cds_service.cohort.sweep import files, grouping
from cds_service.cohort.sweep.run import Sweep
from tests import charts
from tests.cds_service.cohort.sweep.sweeping import TODAY, Swept, named, sweep, write_export
from tests.cds_service.cohort.sweep.test_sites import at_site, kinds_in_ledger
from tests.cds_service.hooks.records import MEDIUM, dictated, smoker
from tests.rigs.bulk_ehr import write_config
from tests.rigs.servers import NODULE_CDS, wait_for


@contextmanager
def running(*arguments):
    with psutil.Popen([NODULE_CDS, "sweep", *map(str, arguments)], stderr=subprocess.PIPE) as it:
        try:
            yield it
        finally:
            if it.poll() is None:
                it.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_sweep_killed_in_each_phase_resumes_with_one_export_and_no_duplicate(tmp_path, ehr):
    for number in range(5):
        ehr.add(*charts.lions_prey_patient(f"p{number}", TODAY))
    study, report = dictated(-10, "FINDINGS: A 12 mm solid nodule in the right upper lobe.")
    ehr.add(*smoker(), study, report | {"presentedForm": [{"url": "Binary/b1"}]})
    ehr.add(report["presentedForm"][0] | {"resourceType": "Binary", "id": "b1"})
    out, config = tmp_path / "list.ndjson", write_config(tmp_path, ehr)
    command = ("north", "--config", config, "--out", out, "--workers", 1, "--write-back")

    for phase in ("GET bulk/status", "GET bulk/files/Observation", "GET Binary"):
        stall, before = ehr.stall(phase), ehr.count(phase)
        with running(*command) as process:
            wait_for(lambda: ehr.count(phase) > before, phase, 120)  # noqa: B023
            workers = process.children(recursive=True)
        stall.release()
        wait_for(lambda: all(map(has_ended, workers)), "the workers to end")  # noqa: B023
    with running(*command) as process:
        said = process.communicate()[1]

    assert (process.returncode, ehr.exports) == (0, 1), said
    assert len(Swept(0, "", out).rows) == 6
    kinds = kinds_in_ledger(tmp_path)
    assert (kinds["assessment"], kinds["access"], len(ehr.all("RiskAssessment"))) == (6, 6, 12)
    assert not (tmp_path / "list.ndjson.work").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_sweep_told_to_stop_first_hears_whether_its_export_began(tmp_path, ehr, stop):
    ehr.add(*charts.lions_prey_patient("p1", TODAY))
    out, config = tmp_path / "list.ndjson", write_config(tmp_path, ehr)
    stall = ehr.stall(r"\$export")
    with running("north", "--config", config, "--out", out) as process:
        wait_for(lambda: ehr.count(r"\$export"), "the request", 120)
        process.send_signal(stop)
        stall.release()
        process.communicate()
    assert (process.returncode in (2, -stop), out.exists()) == (True, False)
    assert (at_site(tmp_path, ehr).row["patient"], ehr.exports) == ("p1", 1)


class KilledError(Exception):
    pass


def test_a_sweep_stopped_at_any_write_resumes(tmp_path, ehr, monkeypatch):
    """It is stopped after each file that it puts in place, so each run gets one file further."""
    monkeypatch.setattr(grouping, "BATCH_PATIENTS", 1)
    ehr.add(*charts.lions_prey_patient("p1", TODAY), *charts.lions_prey_patient("p2", TODAY))
    ehr.polls, seen, replace = 0, set(), Path.replace

    def replace_and_die(self, target):
        replace(self, target)
        # The state is first saved before the request, where a stop is a lost answer.
        key = (target, target.name == "state.json" and target.read_bytes())
        if key not in seen and ehr.exports:
            seen.add(key)
            raise KilledError

    monkeypatch.setattr(Path, "replace", replace_and_die)
    runs, swept = 0, None
    while swept is None:
        runs += 1
        with suppress(KilledError):
            swept = at_site(tmp_path, ehr, "--workers", 1, bulk="connections = 1")

    assert runs > 30
    assert (swept.status, ehr.exports) == (0, 1)
    assert [it["patient"] for it in swept.rows] == ["p1", "p2"]
    assert kinds_in_ledger(tmp_path) == {"evaluation": 2, "assessment": 2, "access": 2}
    assert not [it for it in tmp_path.iterdir() if it.suffix in (".work", ".part")]


def test_work_on_files_that_have_since_changed_is_not_reused(tmp_path, monkeypatch):
    folder = write_export(tmp_path / "export", named("a", MEDIUM))
    with monkeypatch.context() as patch, suppress(ZeroDivisionError):
        patch.setattr(Sweep, "sum_up", lambda _: 1 / 0)
        sweep(tmp_path, folder)
    assert (tmp_path / "list.ndjson.work").exists()
    assert sweep(tmp_path, write_export(folder, named("b", MEDIUM))).row["patient"] == "b"


def test_a_cluster_that_loses_a_worker_gives_the_same_worklist(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(grouping, "BATCH_PATIENTS", 10)
    resources = [it for number in range(100) for it in named(f"p{number}", MEDIUM)]
    folder = write_export(tmp_path / "export", resources)
    expected = sweep(tmp_path, folder).rows

    def die_in_the_next_job():
        """Sent to one worker."""
        from cds_service.cohort.sweep import sift

        sift.blocks = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        return os.getpid()

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        (pid,) = client.run(die_in_the_next_job, workers=[min(client.nthreads())]).values()
        victim = psutil.Process(pid)
        swept = sweep(tmp_path, folder, "--scheduler", cluster.scheduler_address)
        assert has_ended(victim)
    assert (swept.status, len(expected), swept.rows) == (0, 100, expected)
