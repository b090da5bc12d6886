"""Compiling and caching, tried on a small package of kernels in processes of their own."""

import os
import subprocess
import sys

import pytest

CALLEE = "from morphlab.jit import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
CALLER = """
import numpy as np
from morphlab.jit import kernel
from .callee import inner
from .constants import SCALE
@kernel
def outer(x):
    return np.full(1, SCALE * inner(x))
"""
PROGRAM = "from toy.caller import outer; print(outer(1)[0])"


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, text in {"callee": CALLEE.format(1), "caller": CALLER, "constants": "SCALE = 10"}.items():
        (tmp_path / "toy" / f"{name}.py").write_text(text)
    return tmp_path / "toy"


def run(toy, first=""):
    """The kernel's answer, and what the user is told."""
    env = {**os.environ, "NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(toy.parent / "cache")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", first + PROGRAM], cwd=toy.parent, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout), done.stderr.splitlines()


def test_a_change_to_a_callee_or_a_constant_in_another_file_is_noticed(toy):
    assert run(toy)[0] == 20
    (toy / "callee.py").write_text(CALLEE.format(2))
    assert run(toy)[0] == 30
    (toy / "constants.py").write_text("SCALE = 11")
    assert run(toy)[0] == 33


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache folder")
def test_a_read_only_install_compiles_once_with_one_message(toy):
    # Files in the folders' places, because permissions would not stop root.
    (toy / "__pycache__").touch()
    (toy.parent / "cache").touch()
    answer, (message,) = run(toy)
    assert answer == 20
    assert "NUMBA_CACHE_DIR" in message
    (toy.parent / "cache").unlink()
    answer, (message,) = run(toy)
    assert "compiling for this machine" in message
    assert run(toy) == (20, [])


def test_a_cache_that_is_busy_on_windows_or_full_does_not_stop_a_kernel(toy):
    first = """
import errno, os, types
from numba.core import caching
def fail(code):
    def failing(*_):
        raise OSError(code, os.strerror(code))
    return failing
caching.os = types.SimpleNamespace(**{**vars(os), "name": "nt"})
caching.IndexDataCacheFile.load = fail(errno.EACCES)
caching.IndexDataCacheFile.save = fail(errno.ENOSPC)
"""
    assert run(toy, first)[0] == 20
