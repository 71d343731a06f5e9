import shutil
import sys
from importlib import import_module
from typing import NamedTuple

import pytest

from tests.runtime.models import MODEL, compiled_model


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def amdaie(tmp_path, monkeypatch, capfd):
    """Runs a command in this process, in a folder that holds model.mlir and model.vmfb."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODEL, "model.mlir")
    (tmp_path / "model.vmfb").write_bytes(compiled_model())

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [f"amdaie-{name}", *arguments])
        with pytest.raises(SystemExit) as exit:
            import_module(f"amdaie_flow.cli.{name}").main()
        return Outcome(exit.value.code, *capfd.readouterr())

    return run
