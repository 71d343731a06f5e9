"""Finds the NPU and opens it through pyxrt, or says what this machine lacks."""

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from amdaie_passes.errors import Error
from amdaie_passes.target import Target, target_named

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_DEVICE_NODES = Path("/dev/accel")
_PCI_IDS = {("0x1022", "0x1502"), ("0x1022", "0x17f0")}

# What XRT calls each generation; the names have changed between releases of the driver.
_NAMES = {
    "npu1": ("npu1", "Phoenix"),
    "npu2": ("npu4", "npu5", "npu6", "Strix", "Krackan"),
}

_WITHOUT_NPU = "To run without an NPU, pass --device emulator."


def npu_present() -> bool:
    """Whether the machine has an NPU, even one that still needs its driver or XRT."""
    if _pci_npu() is not None:
        return True
    try:
        open_npu(import_pyxrt())
    except Error:
        return False
    return True


def present_target() -> Target | None:
    """None unless XRT can open an NPU."""
    try:
        return open_npu(import_pyxrt())[1]
    except Error:
        return None


def import_pyxrt() -> ModuleType:
    try:
        return importlib.import_module("pyxrt")
    except ImportError as error:
        version = "{}.{}".format(*sys.version_info)
        advice = _access_problem() or (
            f"cannot import pyxrt ({error}). Install XRT with its XDNA plugin "
            f"(https://github.com/amd/xdna-driver), built for Python {version}, "
            "and source /opt/xilinx/xrt/setup.sh."
        )
        raise Error(f"{advice} {_WITHOUT_NPU}") from None


def open_npu(pyxrt: ModuleType) -> tuple[Any, Target]:
    """The first of XRT's devices that is an NPU, and its generation."""
    names = []
    try:
        # With no device at all, opening the first one gives XRT's own reason.
        for index in range(max(1, pyxrt.enumerate_devices())):
            device = pyxrt.device(index)
            names.append(device.get_info(pyxrt.xrt_info_device.name))
            for target, known in _NAMES.items():
                if any(name in names[-1] for name in known):
                    return device, target_named(target)
    except (RuntimeError, IndexError, OSError) as error:
        advice = _access_problem() or (
            locked_memory_problem()
            or "Check that `xrt-smi examine` lists it: "
            "XRT needs its XDNA plugin, and the driver needs the NPU's firmware."
        )
        raise Error(f"XRT cannot open an NPU ({error}): {advice} {_WITHOUT_NPU}") from None
    raise Error(f"XRT finds {', '.join(names)}, but no npu1 or npu2. {_WITHOUT_NPU}")


def locked_memory_problem() -> str | None:
    """XRT locks the device's heap and every buffer in memory, so any limit may be the cause."""
    if sys.platform == "win32":
        return None
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    if limit == resource.RLIM_INFINITY:
        return None
    return (
        f"locked memory is limited to {limit // 1024} KiB (ulimit -l). Add the line "
        "`* - memlock unlimited` to /etc/security/limits.conf, and log in again."
    )


def _access_problem() -> str | None:
    """What Linux shows to be wrong below XRT, if anything."""
    if not _PCI_DEVICES.is_dir():
        return None
    npu = _pci_npu()
    if npu is None:
        return "this machine shows no Ryzen AI NPU; if it has one, enable it in the BIOS."
    nodes = [_DEVICE_NODES / entry.name for entry in npu.glob("accel/accel*")]
    if not nodes:
        return (
            "the NPU has no driver. Use Linux 6.14 or later, or install "
            "https://github.com/amd/xdna-driver, and run `sudo modprobe amdxdna`."
        )
    if not nodes[0].exists():
        return f"{nodes[0]} is missing; in a container, pass it in with `--device {nodes[0]}`."
    if not os.access(nodes[0], os.R_OK | os.W_OK):
        return (
            f"you have no permission to use {nodes[0]}. Join its group, usually with "
            "`sudo usermod -aG render $USER`, and log in again."
        )
    return None


def _pci_npu() -> Path | None:
    for device in _PCI_DEVICES.glob("*"):
        try:
            ids = tuple((device / name).read_text().strip() for name in ("vendor", "device"))
        except OSError:
            continue
        if ids in _PCI_IDS:
            return device
    return None
