"""Compiles corpus programs with whichever amdaie-flow is first on the path.

This script also runs against old commits, so it uses the public interface alone. Its arguments are
the corpus, the folder to fill, and a `NAME.TARGET` for each recording, or `NAME.TARGET.run`.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np

import amdaie_flow
from amdaie_flow.emulator import Emulator

_DTYPES = {"bf16": ml_dtypes.bfloat16, "i1": np.bool_, "ui8": np.uint8}


def _dtype(name: str) -> np.dtype:
    return np.dtype(_DTYPES.get(name) or f"{name[0]}{int(name[1:]) // 8}")


def _run(program: amdaie_flow.Program, case: dict, folder: Path) -> None:
    """Keep the streams that the emulator gets, since a dynamic size leaves no insts.bin."""
    inputs = [np.zeros(spec["shape"], _dtype(spec["dtype"])) for spec in case["inputs"]]
    name = "_execute" if hasattr(Emulator, "_execute") else "execute"  # It also gets whole chains.
    spy = mock.patch.object(Emulator, name, autospec=True, side_effect=getattr(Emulator, name))
    with spy as execute:
        report = program.run(case["function"], inputs, device="emulator").report
    streams = b"".join(call.args[1] for call in execute.call_args_list)
    (folder / "submitted.bin").write_bytes(streams)
    cycles = {
        key: sum(row[key] for row in report["dispatches"]) for key in ("cycles", "derated_cycles")
    }
    (folder / "cycles.json").write_text(json.dumps(cycles))


def main(corpus: Path, destination: Path, recordings: list[str]) -> None:
    cases = {
        Path(each["file"]).stem: each for each in json.loads((corpus / "cases.json").read_text())
    }
    for recording in recordings:
        name, target, *runs = recording.split(".")
        case = cases[name]
        precision = "fast" if "tolerance_native" in case else "exact"
        with tempfile.TemporaryDirectory(dir=destination) as scratch:
            draft = Path(scratch) / "draft"
            draft.mkdir()
            program = amdaie_flow.compile(
                corpus / case["file"], target=target, precision=precision, artifacts=draft
            )
            if runs:
                _run(program, case, draft)
            shutil.rmtree(destination / recording, ignore_errors=True)
            draft.rename(destination / recording)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
