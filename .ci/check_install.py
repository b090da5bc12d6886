"""Run each command of an installed morphlab once. Start this in an empty folder."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import morphlab as ml

MORPHLAB = Path(sys.executable).with_name("morphlab")


def run(command: str) -> None:
    print(f"$ morphlab {command}", flush=True)
    subprocess.run([MORPHLAB, *command.split()], check=True, timeout=600)


def fetch(page: str) -> bytes:
    """A page of the server that `check_lab` started; nothing until it listens."""
    try:
        info = json.loads(next(Path("RUNTIME").glob("jpserver-*.json")).read_text())
        address = f"{info['url']}{page}?token={info['token']}"
        with build_opener(ProxyHandler({})).open(address, timeout=60) as answer:
            return answer.read()
    except StopIteration, ValueError, URLError:
        return b""


def check_lab() -> None:
    print("$ morphlab lab", flush=True)
    private = {f"JUPYTER_{kind}_DIR": str(Path(kind).absolute()) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--log-level=ERROR"]
    with subprocess.Popen([MORPHLAB, "lab", "notebooks", *options], env=os.environ | private) as server:
        try:
            deadline = time.monotonic() + 120
            while not (page := fetch("lab")):
                assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.2)
            assert b"JupyterLab" in page
            assert b"avm-fig1.ipynb" in fetch("api/contents/papers")
        finally:
            server.terminate()


phantom = ml.phantoms.disc()
ml.write(phantom.image, "scan.nii.gz")
ml.write(phantom.truth, "truth.nii.gz")
seed = ",".join(map(str, phantom.center))

run(f"segment scan.nii.gz --seed {seed} --radius {phantom.radius} -o mask.nii.gz")
assert ml.compare(ml.read("mask.nii.gz"), phantom.truth).dice > 0.9

Path("cases.csv").write_text(f"image,y,x,radius,truth\nscan.nii.gz,{seed},{phantom.radius},truth.nii.gz\n")
run("batch cases.csv --out cohort")
assert ml.compare(ml.read(next(Path("cohort").rglob("*.nii.gz"))), phantom.truth).dice > 0.9

run("reproduce avm-fig1 --out runs --check")
assert list(Path("runs").rglob("*.png"))

check_lab()
