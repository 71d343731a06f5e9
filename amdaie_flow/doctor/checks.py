"""These checks cover what a run on the NPU needs. Each failure says how to mend it."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from amdaie_flow.codegen.peano import require_peano
from amdaie_flow.runtime import xrt_setup
from amdaie_passes.errors import Error

_FIRMWARE = Path("/lib/firmware/amdnpu")
_GET_FIRMWARE = "Install the newest linux-firmware, which on Debian is firmware-amd-graphics."


@dataclass(frozen=True)
class Finding:
    name: str
    is_ok: bool
    text: str
    """This is what was found or, after a failure, what to do."""


def check_machine(npu: Path | None) -> list[Finding]:
    """`npu` is the device's folder in sysfs. Without one, only the software is checked."""
    checks: dict[str, Callable[[], str]] = {}
    if npu is not None:
        checks |= {
            "driver": lambda: _driver(npu),
            "firmware": lambda: _firmware(npu),
            "permissions": lambda: _permissions(npu),
        }
    checks |= {"locked memory": _locked_memory, "XRT": lambda: _xrt(npu), "Peano": _peano}
    return [_finding(name, check) for name, check in checks.items()]


def _finding(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except Error as problem:
        return Finding(name, False, str(problem))


def _unless(problem: str | None, otherwise: str) -> str:
    if problem:
        raise Error(problem)
    return otherwise


def _driver(npu: Path) -> str:
    return _unless(xrt_setup.driver_problem(npu), f"amdxdna, on Linux {platform.release()}")


def _firmware(npu: Path) -> str:
    """The driver binds only after it has started the firmware, whose version it then shows."""
    if xrt_setup.device_node(npu):
        version = npu / "fw_version"
        return version.read_text().strip() if version.exists() else "running"
    model = (npu / "device").read_text().strip().removeprefix("0x")
    if not any(_FIRMWARE.glob(f"{model}_*/npu*.sbin*")):
        raise Error(f"{_FIRMWARE} has no firmware for device {model}. {_GET_FIRMWARE}")
    raise Error(
        "it is installed, but no driver has started it. If `sudo dmesg | grep amdxdna` calls it "
        "incompatible, update Linux or install https://github.com/amd/xdna-driver."
    )


def _permissions(npu: Path) -> str:
    if (node := xrt_setup.device_node(npu)) is None:
        raise Error("there is no device node until the driver runs.")
    return _unless(xrt_setup.permission_problem(npu), f"{node} is open to you")


def _locked_memory() -> str:
    return _unless(xrt_setup.locked_memory_problem(), "unlimited")


def _xrt(npu: Path | None) -> str:
    pyxrt = xrt_setup.find_pyxrt()
    if npu is None:
        return str(pyxrt.__file__)
    device, _ = xrt_setup.open_npu(pyxrt)
    return f"{pyxrt.__file__} opens {device.get_info(pyxrt.xrt_info_device.name)}"


def _peano() -> str:
    return str(require_peano().directory)
