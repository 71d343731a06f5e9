"""What the commands do before any work, and what they import."""

import os
import subprocess
import sys

import pytest

import amdaie_flow
from tests.runtime.models import compiled_model


def start(name, *arguments, **environment):
    """The command's output, and the modules that it imported."""
    main = f"from amdaie_flow.cli.{name} import main; main()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", main, *arguments],
        capture_output=True,
        check=True,
        text=True,
        env=os.environ | environment,
    )
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("name", ["compile", "run"])
def test_help_imports_nothing_heavy(name):
    out, modules = start(name, "--help")
    assert "--target" in out and "typer" in modules
    assert not modules & {"iree", "xdsl", "numpy"}


def test_running_a_module_imports_no_compiler(tmp_path):
    module = tmp_path / "model.vmfb"
    module.write_bytes(compiled_model())
    _, modules = start("run", module, "--input=1x8xi8", "--input=8x32xi8", "--device=emulator")
    assert "iree.runtime" in modules
    assert not modules & {"iree.compiler", "xdsl"}


@pytest.mark.parametrize("name", ["compile", "run"])
def test_version(amdaie, name):
    assert amdaie(name, "--version").out == f"amdaie-{name} {amdaie_flow.__version__}\n"


def test_targets_complete():
    shell = {"COMP_WORDS": "amdaie-compile --target np", "COMP_CWORD": "2"}
    out, _ = start("compile", _AMDAIE_COMPILE_COMPLETE="complete_bash", **shell)
    assert out.split() == ["npu1", "npu2"]
