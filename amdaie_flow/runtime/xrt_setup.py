"""This module finds the NPU and opens it through pyxrt, or says what the machine lacks."""

import importlib
import importlib.util
import os
import re
import sys
import sysconfig
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from amdaie_passes.errors import Error
from amdaie_passes.target import Target, target_named

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_DEVICE_NODES = Path("/dev/accel")
_PCI_IDS = {("0x1022", "0x1502"): "npu1", ("0x1022", "0x17f0"): "npu2"}

# XRT calls each generation by these names, which have changed between releases of the driver.
_NAMES = {
    "npu1": r"\b(npu1|Phoenix|Hawk Point)\b",
    "npu2": r"\b(npu[456]|Strix|Krackan|Gorgon Point)\b",
}

_SYSTEM_PACKAGES = ("/usr/lib/python3/dist-packages", "/opt/xilinx/xrt/python")
_WITHOUT_NPU = "To run without an NPU, pass --device emulator."


def npu_present() -> bool:
    """Says whether the machine has an NPU, even one that still needs its driver or XRT."""
    return present_target() is not None


def present_target() -> Target | None:
    if npu := pci_npu():
        return npu[1]
    try:
        return open_npu(import_pyxrt())[1]
    except Error:
        return None


def import_pyxrt() -> ModuleType:
    try:
        return find_pyxrt()
    except Error as error:
        raise Error(f"{_access_problem() or error} {_WITHOUT_NPU}") from None


def find_pyxrt() -> ModuleType:
    """A virtual environment does not see the system's packages, so this looks there too."""
    try:
        return importlib.import_module("pyxrt")
    except ImportError as error:
        reason: object = error
    folders = _package_folders()
    spec = PathFinder.find_spec("pyxrt", folders)
    if spec is not None and spec.loader is not None:
        try:
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        except ImportError as error:
            reason = error
        else:
            sys.modules["pyxrt"] = module
            return module
    version = "{}.{}".format(*sys.version_info)
    for path in (path for folder in folders for path in Path(folder).glob("pyxrt.cpython-*")):
        built = re.match(r"pyxrt\.cpython-(\d)(\d+)", path.name)
        if built and (wanted := ".".join(built.groups())) != version:
            raise Error(
                f"{path} is for Python {wanted}, and this is Python {version}. Install this "
                f"project in an environment made with `python{wanted} -m venv`."
            )
    raise Error(
        f"cannot import pyxrt ({reason}). On Debian 13 with backports, or later, install "
        "python3-xrt and libxrt-npu2. Elsewhere build XRT with its XDNA plugin "
        f"(https://github.com/amd/xdna-driver) for Python {version}, and source "
        "/opt/xilinx/xrt/setup.sh."
    )


def _package_folders() -> list[str]:
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    chosen = [f"{home}/python"] if (home := os.environ.get("XILINX_XRT")) else []
    return [*chosen, sysconfig.get_path("platlib", vars=base), *_SYSTEM_PACKAGES]


def open_npu(pyxrt: ModuleType) -> tuple[Any, Target]:
    """Gives the first of XRT's devices that is an NPU, and its generation."""
    names = []
    try:
        # With no device at all, opening the first one gives XRT's own reason.
        for index in range(max(1, pyxrt.enumerate_devices())):
            device = pyxrt.device(index)
            names.append(device.get_info(pyxrt.xrt_info_device.name))
            if target := _target_called(names[-1]):
                return device, target
    except (RuntimeError, IndexError, OSError) as error:
        advice = _access_problem() or (
            locked_memory_problem()
            or "Check that `xrt-smi examine` lists it: "
            "XRT needs its XDNA plugin, and the driver needs the NPU's firmware."
        )
        raise Error(f"XRT cannot open an NPU ({error}): {advice} {_WITHOUT_NPU}") from None
    raise Error(f"XRT finds {', '.join(names)}, but no npu1 or npu2. {_WITHOUT_NPU}")


def _target_called(name: str) -> Target | None:
    for target, pattern in _NAMES.items():
        if re.search(pattern, name):
            return target_named(target)
    # A processor that is newer than this table still has its generation's PCI id.
    npu = pci_npu() if "npu" in name.lower() else None
    return npu and npu[1]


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


NO_NPU = "this machine shows no Ryzen AI NPU; if it has one, enable it in the BIOS."


def _access_problem() -> str | None:
    """Says what Linux shows to be wrong below XRT, if anything."""
    if not _PCI_DEVICES.is_dir():
        return None
    npu = pci_npu()
    return NO_NPU if npu is None else driver_problem(npu[0]) or permission_problem(npu[0])


def driver_problem(npu: Path) -> str | None:
    if device_node(npu):
        return None
    return (
        "the NPU has no driver. Use Linux 6.14 or later, or install "
        "https://github.com/amd/xdna-driver, and run `sudo modprobe amdxdna`."
    )


def permission_problem(npu: Path) -> str | None:
    node = device_node(npu)
    if node and not node.exists():
        return f"{node} is missing; in a container, pass it in with `--device {node}`."
    if node and not os.access(node, os.R_OK | os.W_OK):
        return (
            f"you have no permission to use {node}. Join its group, usually with "
            "`sudo usermod -aG render $USER`, and log in again."
        )
    return None


def device_node(npu: Path) -> Path | None:
    return next((_DEVICE_NODES / entry.name for entry in npu.glob("accel/accel*")), None)


def pci_npu() -> tuple[Path, Target] | None:
    """Gives the NPU's folder in sysfs, and its generation."""
    for device in _PCI_DEVICES.glob("*"):
        try:
            vendor, model = ((device / name).read_text().strip() for name in ("vendor", "device"))
        except OSError:
            continue
        if (vendor, model) in _PCI_IDS:
            return device, target_named(_PCI_IDS[vendor, model])
    return None
