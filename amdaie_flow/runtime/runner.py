"""Runs an executable's kernels on a device."""

from collections.abc import Sequence

from amdaie_flow.emulator.counters import Counters
from amdaie_flow.options import DEVICES, check_choice
from amdaie_flow.runtime import xrt
from amdaie_flow.runtime.device import Device
from amdaie_flow.runtime.executable import Executable
from amdaie_flow.runtime.launch import Launcher, Operand
from amdaie_passes.errors import Error


class KernelRunner:
    """It keeps each kernel's instruction streams from run to run."""

    def __init__(self, executable: Executable) -> None:
        self._executable = executable
        self._launchers: dict[str, Launcher] = {}

    def run(
        self, device: Device, name: str, operands: Sequence[Operand]
    ) -> tuple[int, list[Counters | None]]:
        """Gives the bytes that were staged, and what the device counted in each submission."""
        kernel = self._executable.kernel_named(name)
        configuration = self._executable.configuration_of(kernel)
        if name not in self._launchers:
            self._launchers[name] = Launcher(
                kernel.program, self._executable.target, configuration.pdi
            )
        try:
            launch = self._launchers[name].prepare(operands)
        except MemoryError:
            raise Error(f"out of memory for the padded operands of {name}") from None
        counters = [
            device.execute(configuration, submission, launch.buffers)
            for submission in launch.submissions
        ]
        launch.finish()
        return launch.staged_bytes, counters


def choose_device(device: str, *, needs_emulator: bool) -> str:
    check_choice("device", device, DEVICES)
    if device == "auto":
        return "npu" if not needs_emulator and xrt.npu_present() else "emulator"
    if device == "npu" and needs_emulator:
        raise Error("a trace comes from the emulator, so it cannot be made on the NPU")
    return device
