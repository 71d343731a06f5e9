"""The README's commands, run from a wheel outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_commands_work_from_the_wheel(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    installed = tmp_path / "installed"
    zipfile.ZipFile(wheel).extractall(installed)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    settings = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(installed)}, "check": True}

    where = "import amdaie_flow, amdaie_passes; print(amdaie_flow.__file__, amdaie_passes.__file__)"
    found = subprocess.run(
        [sys.executable, "-c", where], capture_output=True, text=True, **settings
    )
    assert found.stdout.count(str(installed)) == 2

    commands = re.findall(
        r"^amdaie-(?:compile|run) .*", (ROOT / "README.md").read_text(), re.MULTILINE
    )
    assert len(commands) == 2
    for command in commands:
        tool, *arguments = shlex.split(command, comments=True)
        subprocess.run([Path(sys.executable).with_name(tool), *arguments], **settings)
    result = np.load(tmp_path / "y.npy").view(ml_dtypes.bfloat16)
    np.testing.assert_array_equal(result, np.full((512, 512), 512 * 0.5 - 6))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
