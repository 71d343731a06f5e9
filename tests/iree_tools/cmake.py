"""Runs CMake, for the tests of what it builds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

needs_cmake = pytest.mark.skipif(
    not (shutil.which("cmake") and any(map(shutil.which, ("cc", "gcc", "clang")))),
    reason="needs CMake and a C compiler",
)


def run(*command, succeeds=True, **environment):
    """All that the command printed, on one line, since CMake wraps its messages."""
    done = subprocess.run(
        [str(each) for each in command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return " ".join(done.stdout.split())


def configure(source, build, *flags, succeeds=True):
    python = f"-DAMDAIE_PYTHON={sys.executable}"
    return run("cmake", "-S", source, "-B", build, python, *flags, succeeds=succeeds)
