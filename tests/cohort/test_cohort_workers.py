"""Real worker processes, a real Dask scheduler on loopback, and what killing them loses."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
from gated import Gated, write_discs

import morphlab as ml
from morphlab.cohort.store import code_version

COUNT, HELD = 6, 2
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
DRIVER = f"""
import sys, gated, morphlab as ml
from morphlab.cohort import run
run.code_version = lambda: "{code_version()}"  # even if the checkout is edited meanwhile
table, out, gate, *scheduler = sys.argv[1:]
where = dict(scheduler=scheduler[0]) if scheduler else dict(jobs=2)
ml.batch(table, out, dict(gated=gated.Gated(gate=gate)), **where)
"""


def until(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def running(*arguments):
    process = subprocess.Popen([sys.executable, *map(str, arguments)], env=ENVIRONMENT)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def outputs(out):
    files = [*out.glob("*.csv"), out / "report.html", *out.glob("masks/*/*"), *out.glob("pictures/*/*")]
    return {path.relative_to(out): path.read_bytes() for path in files}


class Study:
    def __init__(self, folder):
        self.table, self.gate = write_discs(folder, COUNT, HELD), folder / "gate"
        self.gate.mkdir()
        self.run(folder / "plain", jobs=0)
        self.uninterrupted = outputs(folder / "plain")

    def run(self, out, **where):
        return ml.batch(self.table, out, {"gated": Gated(gate=str(self.gate))}, progress=False, **where)

    @contextmanager
    def holding(self):
        (self.gate / "hold").touch()
        try:
            yield
        finally:
            for file in list(self.gate.iterdir()):
                file.unlink()

    def held_worker(self, out, finished=COUNT - 1):
        """The process that is stuck in the held case, once other cases are done."""
        until(lambda: len(list(out.glob("store/*/c*.json"))) >= finished)
        return psutil.Process(int(until(lambda: next(self.gate.glob("*.pid"), None)).stem))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("study"))


def stamps(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("masks/*/c*")}


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_stacks_come_out_the_same_in_workers(tmp_path):
    table = ml.example_cohort(tmp_path, patients=1)
    for jobs in (0, 2):
        assert ml.batch(table, tmp_path / str(jobs), jobs=jobs, progress=False).failures.empty
    assert outputs(tmp_path / "0") == outputs(tmp_path / "2")


def test_a_killed_driver_takes_its_workers_along_and_resumes(study, tmp_path):
    with study.holding(), running("-c", DRIVER, study.table, tmp_path, study.gate) as driver:
        worker = study.held_worker(tmp_path)
        with pytest.raises(ml.InputError, match="another batch"):
            study.run(tmp_path, jobs=0)
        driver.kill()
        until(lambda: ended(worker))
    with pytest.raises(ml.InputError, match="not finished"):
        ml.Cohort(tmp_path)
    before = stamps(tmp_path)
    assert study.run(tmp_path, jobs=0).manifest["resumed"] == COUNT - 1
    assert before.items() < stamps(tmp_path).items()
    assert outputs(tmp_path) == study.uninterrupted


def test_a_killed_local_worker_costs_nothing(study, tmp_path):
    with ThreadPoolExecutor() as threads:
        with study.holding():
            run = threads.submit(study.run, tmp_path, jobs=2)
            study.held_worker(tmp_path).kill()
        assert run.result().failures.empty
    assert outputs(tmp_path) == study.uninterrupted


def test_a_case_that_kills_every_worker_fails_alone(study, tmp_path):
    with study.holding():
        (study.gate / "die").touch()
        failures = study.run(tmp_path, jobs=1).failures
    assert failures["case"].tolist() == [f"c{HELD}"]
    assert "died twice" in failures["reason"].item()


@contextmanager
def cluster(folder):
    """A scheduler and two workers, started as docs/cohorts.md says. Nothing restarts a worker."""
    distributed = pytest.importorskip("distributed")
    file, loopback = folder / "scheduler.json", ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
    common = (*loopback, "--no-dashboard", "--scheduler-file", file)
    with ExitStack() as stack:
        scheduler = stack.enter_context(running("-m", "dask", "scheduler", "--port", 0, *common))
        for _ in range(2):
            stack.enter_context(running("-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *common))
        until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, scheduler


def test_a_cluster_gives_the_same_results_whatever_is_killed(study, tmp_path):
    with cluster(tmp_path) as (address, scheduler), ThreadPoolExecutor() as threads:
        study.run(tmp_path / "whole", scheduler=address)
        assert outputs(tmp_path / "whole") == study.uninterrupted

        out = tmp_path / "driver killed"
        with study.holding(), running("-c", DRIVER, study.table, out, study.gate, address) as driver:
            study.held_worker(out, finished=2)
            driver.kill()
            before = {path: stamp for path, stamp in stamps(out).items() if record_of(path).exists()}
        assert study.run(out, scheduler=address).manifest["resumed"] >= len(before) >= 2
        assert before.items() < stamps(out).items()
        assert outputs(out) == study.uninterrupted

        out = tmp_path / "worker killed"
        with study.holding():
            run = threads.submit(study.run, out, scheduler=address)
            study.held_worker(out, finished=2).kill()
        assert run.result().failures.empty
        assert outputs(out) == study.uninterrupted

        out = tmp_path / "scheduler killed"
        with study.holding():
            run = threads.submit(study.run, out, scheduler=address)
            study.held_worker(out, finished=0)
            scheduler.kill()
            with pytest.raises(ml.InputError, match="resume"):
                run.result(timeout=120)


def record_of(mask):
    return mask.parents[2] / "store" / mask.parent.name / mask.name.replace(".nii.gz", ".json")
