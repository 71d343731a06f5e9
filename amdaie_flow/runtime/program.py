"""A `Program` holds a compiled module, and runs it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, NDArray

from amdaie_flow import files
from amdaie_flow.runtime import calling, forks, stored
from amdaie_flow.runtime.arguments import checked_inputs
from amdaie_flow.runtime.blob import Blob
from amdaie_flow.runtime.chain import Call
from amdaie_flow.runtime.choice import DeviceChoice, choose_device, new_timeline
from amdaie_flow.runtime.container import Container
from amdaie_flow.runtime.device import Device
from amdaie_flow.runtime.report import Recorder, static_report, static_row
from amdaie_flow.runtime.runner import Runner
from amdaie_flow.runtime.signature import Signature
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from amdaie_flow.runtime.host import Host


@dataclass(frozen=True)
class Result:
    outputs: list[NDArray[Any]]
    report: dict[str, Any]
    """`amdaie-run --report` writes this as JSON."""

    @property
    def device(self) -> str:
        """Names the device that ran it: `emulator` or `npu`."""
        return str(self.report["device"])


@dataclass(frozen=True)
class _Run:
    """It serves the host module during one call."""

    contents: stored.Contents
    runner: Runner
    device: Device
    recorder: Recorder
    launch_each: bool

    def note(self, ordinal: int, numbers: Sequence[int]) -> None:
        dispatch = self.contents.dispatches[ordinal]
        row = static_row(self.contents.executable, dispatch)
        self.recorder.rows.append(row | {"macs": dispatch.filled(numbers)[0], "staged_bytes": 0})

    def launch(self, ordinal: int, call: Call) -> None:
        self.runner.run(ordinal, call, self.device, self.recorder, self.launch_each)

    def evaluate(self, ordinal: int, call: Call) -> None:
        from amdaie_flow.tile.serving import evaluate_call  # Only `--check` gets here.

        self.note(ordinal, call.numbers)
        evaluate_call(self.contents.dispatches[ordinal], call)


class Program:
    """`compile` and `load` give a module in this form."""

    def __init__(self, vmfb: bytes | Blob, parameters: Sequence[str | Path] = ()) -> None:
        self._container = Container(vmfb if isinstance(vmfb, Blob) else Blob(vmfb))
        self._parameters = tuple(parameters)
        self._contents = stored.decode(self._container.payload())
        self._executable = self._contents.executable
        self._loaded: tuple[Host, Runner] | None = None
        self._device: tuple[DeviceChoice, Device] | None = None
        self._one_run_at_a_time = threading.Lock()

    @property
    def functions(self) -> list[str]:
        """`run` takes these names."""
        return [signature.name for signature in self._contents.signatures]

    @property
    def report(self) -> dict[str, Any]:
        """Tells what went where, with a run's keys. What only a run knows is None."""
        return static_report(self._executable, self._contents.dispatches)

    def save(self, path: str | Path) -> None:
        """Write the .vmfb. If that fails, a file already at `path` stays as it was."""
        files.write(path, (chunk.data for chunk in self._container.blob.chunks()))

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        """Call the only function, or `main`, as the model itself is called."""
        signature = signature_of(self, None)
        return calling.call(
            signature, lambda inputs: self.run(signature.name, inputs).outputs, arguments, named
        )

    def run(
        self,
        function: str,
        inputs: Sequence[ArrayLike],
        *,
        device: str = "auto",
        seed: int = 0,
        hardware_floats: bool = False,
        trace: str | Path | None = None,
        machine: str | None = None,
        launch_each: bool = False,
    ) -> Result:
        """Call a function of the module.

        `device` is `emulator`, `npu`, or `auto` for the NPU where there is one. `launch_each`
        submits each dispatch alone, with a context for each configuration.

        The other options concern the emulator. A `seed` other than 0 perturbs its schedule;
        `hardware_floats` rounds multiplications as the cores do, slowly, instead of as IEEE does;
        `trace` names a file for a timeline that Perfetto opens; `machine` names the measured
        machine whose times to model.
        """
        check_runnable(self)
        signature = signature_of(self, function)
        arrays = checked_inputs(signature, inputs)
        is_on_npu = self._device is not None and self._device[0].name == "npu"
        if device == "auto" and is_on_npu and trace is None:
            device = "npu"  # Looking for it again would take longer than a small model does.
        name = choose_device(device, needs_emulator=trace is not None)
        if not isinstance(seed, Integral):
            raise Error(f"seed must be a whole number, not {seed!r}")
        if trace is not None:
            files.check_writable(trace)
        timeline = None if trace is None else new_timeline()
        choice = DeviceChoice(name, launch_each, int(seed), hardware_floats, timeline, machine)
        with forks.running(), self._one_run_at_a_time:
            recorder = Recorder(self._executable, name, machine)
            with recorder.setting_up():
                (host, runner), array = self._load(), self._opened(choice)
                runner.move_to(array, name, recorder)
            array.begin_call()
            outputs = host.call(
                signature, arrays, _Run(self._contents, runner, array, recorder, launch_each)
            )
            report = recorder.report()
        if trace is not None and timeline is not None:
            timeline.write(Path(trace))
        return Result(outputs, report)

    def _load(self) -> "tuple[Host, Runner]":
        # IREE's runtime is slow to load, and compiling does without it.
        from amdaie_flow.runtime.host import Host

        if self._loaded is not None and self._loaded[0].is_inherited:
            if self._loaded[0].may_have_state:
                raise Error(
                    "this Program ran before the process was forked, and its state stayed with "
                    "the parent; load it again in the child"
                )
            self._loaded = None
        if self._loaded is None:
            host, dispatches = Host(self._container, self._parameters), self._contents.dispatches
            runner = Runner(self._executable, dispatches, host.linkage, host.read_weight)
            self._loaded = host, runner
        return self._loaded

    def _opened(self, choice: DeviceChoice) -> Device:
        if self._device is None or self._device[0] != choice:
            self._device = choice, choice.open(self._executable)
        return self._device[1]


def load(path: str | Path, *, parameters: Sequence[str | Path] = ()) -> Program:
    """Read a .vmfb. It holds native code: load only what you would trust as a program.

    `parameters` are the weight archives that it was not compiled with, each `FILE` or `SCOPE=FILE`.
    """
    vmfb = Blob.open(path)
    try:
        return Program(vmfb, [parameters] if isinstance(parameters, str | Path) else parameters)
    except Error as error:
        raise Error(f"{path}: {error}") from error


def check_runnable(program: Program) -> None:
    if program._contents.runtime == "iree":
        raise Error(
            "the module was compiled with --runtime iree: give it to iree-run-module with "
            "--executable_plugin=amdaie_plugin.so, or compile it again without that flag"
        )


def contents_of(program: Program) -> stored.Contents:
    return program._contents


def vmfb_of(program: Program) -> bytes:
    return b"".join(chunk.data for chunk in program._container.blob.chunks())


def signature_of(program: Program, function: str | None) -> Signature:
    """Without a name, gives that of the only function, or else of `main`."""
    signatures = {signature.name: signature for signature in program._contents.signatures}
    if function is None and len(signatures) == 1:
        return next(iter(signatures.values()))
    name = "main" if function is None else function
    if not isinstance(name, str) or name not in signatures:
        known = ", ".join(f"@{known}" for known in signatures) or "none"
        raise Error(f"the module has no function @{name}; it has {known}")
    return signatures[name]
