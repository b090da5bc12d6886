"""Running notebooks side by side through papermill, each in a process of its own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ipykernel.kernelspec import write_kernel_spec

from ..data.case import check_kind
from ..errors import InputError
from .notebooks import Notebook
from .record import RECORD, Record, make_run_folder

_PAPERMILL = "import json, sys, papermill; papermill.execute_notebook(**json.loads(sys.argv[1]))"
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
LOG = "papermill.log"


def run(
    notebooks: Sequence[Notebook],
    parameters: Mapping[str, Mapping[str, Any]],
    *,
    data: str,
    out: Path,
    jobs: int,
    timeout: float,
) -> Iterator[Record]:
    """Run each notebook into `out`/`data`/its name, and yield its record as it ends or fails."""
    check_kind(data)
    for notebook in notebooks:
        _check(notebook, data, out / data / notebook.name)
    # Validation takes longest, and a long job that starts last leaves the other cores idle.
    waiting = sorted(notebooks, key=lambda notebook: not notebook.name.startswith("validation"))
    running: list[_Job] = []
    with TemporaryDirectory() as jupyter:
        # The user's own "python3" kernel may belong to another environment; ours comes first.
        write_kernel_spec(Path(jupyter, "kernels", "python3"))
        search = os.pathsep.join(filter(None, [jupyter, os.environ.get("JUPYTER_PATH")]))
        environment = {**dict.fromkeys(_THREADS, "1"), **os.environ, "JUPYTER_PATH": search}
        try:
            while waiting or running:
                while waiting and len(running) < jobs:
                    notebook = waiting.pop(0)
                    running.append(_Job(notebook, parameters.get(notebook.name, {}), data, out, environment))
                time.sleep(0.05)
                for job in [
                    job for job in running if job.process.poll() is not None or job.seconds > timeout
                ]:
                    running.remove(job)
                    yield job.finish(f"stopped at the time limit of {timeout:g} s; raise it with --timeout")
        finally:
            for job in running:
                job.finish("interrupted")


def _check(notebook: Notebook, data: str, folder: Path) -> None:
    if data != "builtin" and "data" not in notebook.defaults:
        raise InputError(f"{notebook.name} has no parameter named data, so it cannot run on {data} data")
    if notebook.path.resolve().parent == folder.resolve():
        raise InputError(f"{notebook.path} would be replaced by its own run; choose another --out")
    if (folder / RECORD).exists():
        Record.load(folder)
    elif folder.exists() and any(path.name != ".gitignore" for path in folder.iterdir()):
        raise InputError(f"{folder} holds files that are not from a run; move them, or choose another --out")


def _literal(path: Path) -> str:
    """papermill takes a path for a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


class _Job:
    def __init__(
        self,
        notebook: Notebook,
        parameters: Mapping[str, Any],
        data: str,
        out: Path,
        environment: dict[str, str],
    ) -> None:
        self.folder = folder = (out / data / notebook.name).absolute()
        self.executed = folder / notebook.path.name
        self.record = Record(data, notebook.name, notebook.title, dict(parameters), error="did not finish")
        make_run_folder(folder)
        if (folder / RECORD).exists():  # what the last run wrote must not pass for this run's
            for name in [*Record.load(folder).files, self.executed.name]:
                (folder / Path(name).name).unlink(missing_ok=True)
        self.record.save(folder)
        ours = {
            name: value for name, value in (("data", data), ("out", str(folder))) if name in notebook.defaults
        }
        call = {
            "input_path": _literal(notebook.path.absolute()),
            "output_path": _literal(self.executed),
            "parameters": {**parameters, **ours},
            "kernel_name": "python3",
            "language": "python",
            "progress_bar": False,
            "request_save_on_cell_execute": False,
        }
        self.started = time.monotonic()
        with (folder / LOG).open("wb") as log:
            command = [sys.executable, "-P", "-c", _PAPERMILL, json.dumps(call)]
            self.process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def finish(self, if_running: str) -> Record:
        if self.process.poll() is None:
            self.process.kill()  # the kernel watches its parent, and follows
            self.process.wait()
            error = if_running
        elif self.process.returncode:
            error = self._error()
        else:
            error = ""
            (self.folder / LOG).unlink()
        ours = {name: getattr(self.record, name) for name in ("name", "title", "parameters")}
        record = replace(Record.load(self.folder), **ours, error=error, seconds=round(self.seconds, 1))
        record.save(self.folder)
        return record

    def _error(self) -> str:
        cells = json.loads(self.executed.read_bytes())["cells"] if self.executed.exists() else []
        errors = [o for cell in cells for o in cell.get("outputs", []) if o["output_type"] == "error"]
        if errors:
            return f"{errors[0]['ename']}: {errors[0]['evalue']}".splitlines()[0]
        return f"the kernel or papermill stopped; see {self.folder / LOG}"
