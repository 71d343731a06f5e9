"""Runs an executable's kernels on a device."""

from collections.abc import Sequence

from amdaie_flow.runtime.device import Device, Part
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.executable import Executable
from amdaie_flow.runtime.launch import Launcher, Operand
from amdaie_flow.runtime.report import Recorder, static_row
from amdaie_passes.errors import Error


class KernelRunner:
    """It keeps each kernel's instruction streams from run to run."""

    def __init__(self, executable: Executable) -> None:
        self._executable = executable
        self._launchers: dict[str, Launcher] = {}

    def run(
        self,
        device: Device,
        dispatch: Dispatch,
        macs: int,
        operands: Sequence[Operand],
        recorder: Recorder,
    ) -> None:
        name = dispatch.kernel
        assert name is not None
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
        row = static_row(self._executable, dispatch)
        recorder.rows.append(row | {"macs": macs, "staged_bytes": launch.staged_bytes})
        for submission in launch.submissions:
            parts, rows = [Part(configuration, submission)], [len(recorder.rows) - 1]
            recorder.submit(device, parts, launch.buffers, rows, "each dispatch is a launch")
        launch.finish()
