"""The work of `amdaie-doctor`: it prints each finding, and writes them all to one file."""

import io
import json
import platform
import zipfile
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from amdaie_flow import files
from amdaie_flow.doctor.checks import Finding, check_machine
from amdaie_flow.doctor.designs import ladder
from amdaie_flow.doctor.trial import Trial, attempt
from amdaie_flow.runtime import xrt_setup
from amdaie_passes.target import Target

_BLOCKING = ("driver", "firmware", "permissions", "XRT", "Peano")
"""The ladder's designs are small, so they may run within a limit on locked memory."""


def examine(output: Path) -> bool:
    """Says whether all is well."""
    folder, target = xrt_setup.pci_npu() or (None, None)
    if target is not None:
        files.check_writable(output)
    _show("NPU", target is not None, target.name if target else xrt_setup.NO_NPU)
    findings = check_machine(folder)
    for each in findings:
        _show(each.name, each.is_ok, each.text)
    if target is None:
        print("\nThere is no NPU to test. Models still run here, with --device emulator.")
        return False
    is_blocked = any(each.name in _BLOCKING and not each.is_ok for each in findings)
    trials = [] if is_blocked else _climb(target)
    files.write(output, _archive(target, findings, trials))
    is_well = all(each.is_ok for each in findings) and not any(each.problem for each in trials)
    verdict = "The NPU does what the emulator does." if is_well else "Something above needs care."
    verdict = "Mend the above, and run this again." if is_blocked else verdict
    print(f"\n{verdict} For a bug report, attach {output}.")
    return is_well


def _climb(target: Target) -> list[Trial]:
    print()
    trials = []
    for rung in ladder(target):
        trials.append(trial := attempt(rung))
        if trial.seconds and trial.modelled_seconds:
            ratio = trial.seconds / trial.modelled_seconds
            times = f"{trial.seconds * 1e6:.0f} us, modelled {trial.modelled_seconds * 1e6:.0f} us"
            _show(rung.name, True, f"{times} ({ratio:.2f}x)")
        else:
            _show(rung.name, False, f"{trial.problem} {rung.advice}")
    return trials


def _show(name: str, is_ok: bool, text: str) -> None:
    print(f"{'ok' if is_ok else 'FAILED':8}{name:27}{text}".rstrip(), flush=True)


def _archive(target: Target, findings: Sequence[Finding], trials: Sequence[Trial]) -> bytes:
    document = {
        "amdaie-flow": version("amdaie-flow"),
        "python": platform.python_version(),
        "system": platform.platform(),
        "target": target.name,
        "checks": [asdict(each) for each in findings],
        "ladder": [{k: v for k, v in vars(each).items() if k != "module"} for each in trials],
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doctor.json", json.dumps(document, indent=2))
        for trial in trials:
            if trial.problem and trial.module:
                archive.writestr(f"{trial.name.replace(' ', '-')}.vmfb", trial.module)
    return content.getvalue()
