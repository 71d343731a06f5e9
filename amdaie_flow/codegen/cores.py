"""Compiles the cores of a device, and the functions that they call, to LLVM IR."""

from collections.abc import Callable, Sequence
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects import arith, func
from xdsl.ir import Operation, SSAValue

from amdaie_flow.binary.core_program import ENTRY, CoreProgram
from amdaie_flow.codegen.llvm.builder import LEAST_CODE, Builder
from amdaie_flow.codegen.llvm.routine import Routine, program_text
from amdaie_flow.codegen.llvm.types import Type
from amdaie_flow.codegen.lowering import (
    arithmetic,
    array,
    attention,
    control_flow,
    gemv,
    memory,
    structured,
    weights,
    window,
)
from amdaie_flow.codegen.lowering.calls import Calls, parameter_types, routine_name
from amdaie_flow.codegen.lowering.scope import Lowered, Scope, UnsupportedError
from amdaie_flow.codegen.modes import set_modes
from amdaie_flow.codegen.peano.limits import START_UP_STACK_BYTES
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie.core import CoreOp
from amdaie_passes.dialects.aie.device import DeviceOp
from amdaie_passes.target import Tile
from amdaie_passes.target.program_costs import planned_program_bytes

_LOWERINGS = {
    kind: lowering
    for family in (
        arithmetic,
        array,
        attention,
        control_flow,
        gemv,
        memory,
        structured,
        weights,
        window,
    )
    for kind, lowering in family.LOWERINGS.items()
}
_FRAME_BYTES = 1024
"""Scratch arrays leave this much stack, or a fifth of it, to Peano's frames and the start-up."""
_MOST_SCRATCH_BYTES = 8192
_SIZE_WEIGHTS = (1, 8, 256)
"""A program that is too large is compiled again, with more speed given up for size."""


def compile_cores(device: DeviceOp) -> dict[Tile, CoreProgram]:
    """The device's buffers need their addresses, and its locks their ids."""
    programs, cores = dict[Tile, CoreProgram](), list(device.ops_of(CoreOp))
    room = planned_program_bytes(device.target)
    for size_weight in _SIZE_WEIGHTS:
        programs |= _compile(device, cores, size_weight)
        if not (cores := [core for core in cores if programs[core.position].code_bytes > room]):
            return programs
    # The margin is not worth what the last resort costs in speed.
    room = device.target.program_bytes
    cores = [core for core in cores if programs[core.position].code_bytes > room]
    return programs | _compile(device, cores, LEAST_CODE)


def _compile(device: DeviceOp, cores: list[CoreOp], size_weight: int) -> dict[Tile, CoreProgram]:
    compiler = _Compiler(device, size_weight)
    entries = {core: compiler.entry(core) for core in cores}
    routines = [
        compiler.function(function, number)
        for number, function in enumerate(_callers_first(compiler.calls), start=1)
        if function in compiler.calls.sites
    ]
    programs = {}
    for core, (entry, surroundings) in entries.items():
        used = _with_callees(entry, routines)
        # Only the linker knows the true size, so this refuses only what clearly cannot fit.
        if (size := sum(each.sizes.least_code for each in used)) > device.target.program_bytes:
            raise OpError(
                core,
                f"the program of core {core.position} needs at least {size} bytes, "
                f"but a core holds {device.target.program_bytes}",
            )
        programs[core.position] = CoreProgram(
            program_text(device.target, used),
            surroundings.symbols,
            core.stack_bytes,
            surroundings.buffer_bytes,
            needed_stack_bytes=START_UP_STACK_BYTES + _deepest_frames(used),
        )
    return programs


class _Compiler:
    """This takes callers before their callees, so that a function knows all of its calls."""

    def __init__(self, device: DeviceOp, size_weight: int) -> None:
        self.calls = Calls(device.ops_of(func.FuncOp))
        self._target, self._size_weight = device.target, size_weight
        self._stack_left: dict[Operation, int] = {}

    def entry(self, core: CoreOp) -> tuple[Routine, array.Surroundings]:
        if core.elf_file is not None:
            raise OpError(core, "a core's program is compiled from its body, not from an elf_file")
        self._stack_left[core] = core.stack_bytes
        builder = self._builder(core, ENTRY, [])
        set_modes(builder)
        surroundings = array.Surroundings(builder, core.position)
        self._scope(builder, surroundings.lower).lower(core.body.block)
        return self._finish(core, builder, 0), surroundings

    def function(self, function: func.FuncOp, number: int) -> Routine:
        try:
            builder = self._builder(function, routine_name(function), parameter_types(function))
            arguments = self.calls.arguments_of(function, builder)
        except UnsupportedError as error:
            raise OpError(function, str(error)) from None
        self._scope(builder, _refuse_outside).lower(function.body.block, arguments)
        return self._finish(function, builder, number)

    def _builder(self, op: CoreOp | func.FuncOp, name: str, parameters: list[Type]) -> Builder:
        if len(op.body.blocks) != 1:
            raise OpError(op, f"{op.name} must have one block; use scf for its control flow")
        left = self._stack_left[op]
        spare = min(left - max(_FRAME_BYTES, left // 5), _MOST_SCRATCH_BYTES)
        return Builder(self._target, name, parameters, spare, self._size_weight)

    def _scope(self, builder: Builder, outside: Callable[[SSAValue], Lowered]) -> Scope:
        def lookup(value: SSAValue) -> Lowered:
            is_constant = isinstance(value.owner, arith.ConstantOp)
            return arithmetic.lower_constant(value) if is_constant else outside(value)

        return Scope(builder, {**_LOWERINGS, func.CallOp: self.calls.lower}, lookup)

    def _finish(self, op: Operation, builder: Builder, number: int) -> Routine:
        routine = builder.finish(number)
        left = self._stack_left[op] - routine.stack_bytes
        if left < 0:
            raise OpError(
                op,
                f"{op.name} needs at least {routine.stack_bytes} bytes of stack, "
                f"but the core's stack_size leaves it {self._stack_left[op]}",
            )
        for callee in self.calls.sites:
            if routine_name(callee) in routine.declarations:
                self._stack_left[callee] = min(left, self._stack_left.get(callee, left))
        return routine


def _refuse_outside(value: SSAValue) -> Lowered:
    raise UnsupportedError("a function can use only its arguments and constants")


def _callers_first(calls: Calls) -> list[func.FuncOp]:
    graph = {
        function: [calls.callee_of(op) for op in function.walk() if isinstance(op, func.CallOp)]
        for function in calls.functions.values()
    }
    try:
        return list(TopologicalSorter(graph).static_order())[::-1]
    except CycleError as error:
        raise OpError(error.args[1][0], "a core cannot run a recursive function") from None


def _deepest_frames(routines: Sequence[Routine]) -> int:
    """`routines` has callers before their callees, and so the entry first."""
    depths: dict[str, int] = {}
    for routine in reversed(routines):
        callees = (depths.get(name, 0) for name in routine.declarations)
        depths[routine.name] = routine.sizes.frame + max(callees, default=0)
    return depths[routines[0].name]


def _with_callees(entry: Routine, routines: Sequence[Routine]) -> list[Routine]:
    """`routines` has callers before their callees."""
    used = [entry]
    for routine in routines:
        if any(routine.name in caller.declarations for caller in used):
            used.append(routine)
    return used
