"""Chooses the device for a run, and opens it. Only a run on the emulator imports the emulator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from amdaie_flow.options import DEVICES, check_choice
from amdaie_flow.runtime import xrt
from amdaie_flow.runtime.device import Device
from amdaie_flow.runtime.executable import Executable
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from amdaie_flow.emulator.timeline import Timeline


@dataclass(frozen=True)
class DeviceChoice:
    """These are the options of `Program.run`, with `auto` resolved."""

    name: str
    launch_each: bool = False
    seed: int = 0
    hardware_floats: bool = False
    timeline: Timeline | None = None
    machine: str | None = None

    def open(self, executable: Executable) -> Device:
        in_one_context = () if self.launch_each else executable.configurations
        if self.name == "npu":
            return xrt.XrtDevice(executable.target, in_one_context)
        from amdaie_flow.runtime.emulated import EmulatedDevice, Emulation

        emulation = Emulation(self.seed, self.hardware_floats, self.timeline, self.machine)
        return EmulatedDevice(executable.target, emulation, in_one_context)


def new_timeline() -> Timeline:
    from amdaie_flow.emulator.timeline import Timeline

    return Timeline()


def choose_device(device: str, *, needs_emulator: bool) -> str:
    check_choice("device", device, DEVICES)
    if device == "auto":
        return "npu" if not needs_emulator and xrt.npu_present() else "emulator"
    if device == "npu" and needs_emulator:
        raise Error("a trace comes from the emulator, so it cannot be made on the NPU")
    return device
