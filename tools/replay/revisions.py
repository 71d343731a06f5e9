"""Runs the source of another commit with the packages that are installed here."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ("amdaie_flow", "passes")


def git(*arguments: str | Path, **environment: str) -> bytes:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, env=os.environ | environment)


@contextmanager
def checked_out(revision: str) -> Iterator[dict[str, str]]:
    """Gives the environment in which `python -P` imports that commit's source."""
    with tempfile.TemporaryDirectory() as folder:
        archive = git("archive", revision, *SOURCE)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield {"PYTHONPATH": f"{folder}:{folder}/passes"}
