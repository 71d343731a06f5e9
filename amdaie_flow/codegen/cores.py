"""Compiles the cores of a device, and the functions that they call, to LLVM IR."""

from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from amdaie_flow.binary.core_program import ENTRY, CoreProgram
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.routine import Routine, program_text
from amdaie_flow.codegen.llvm.types import POINTER
from amdaie_flow.codegen.lowering import arithmetic, array, control_flow, memory, structured
from amdaie_flow.codegen.lowering.calls import Calls, callee_of, routine_name
from amdaie_flow.codegen.lowering.scope import Lowered, MemRef, Scope, UnsupportedError, llvm_type
from amdaie_flow.codegen.modes import Rounding, set_rounding, set_saturation
from amdaie_flow.codegen.program_size import least_program_bytes
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie.core import CoreOp
from amdaie_passes.dialects.aie.device import DeviceOp
from amdaie_passes.target import Target, Tile

_LOWERINGS = {
    kind: lowering
    for family in (arithmetic, array, control_flow, memory, structured)
    for kind, lowering in family.LOWERINGS.items()
}


def compile_cores(device: DeviceOp) -> dict[Tile, CoreProgram]:
    """The device's buffers need their addresses, and its locks their ids."""
    target, calls = device.target, Calls()
    entries = {core: _compile_entry(target, core, calls) for core in device.ops_of(CoreOp)}
    routines = {
        function: _compile_function(target, function, calls, number)
        for number, function in enumerate(_callers_first(device), start=1)
        if function in calls.sites
    }
    programs = {}
    for core, (entry, symbols) in entries.items():
        called = set(_reached_from(core))
        used = [entry, *(routine for function, routine in routines.items() if function in called)]
        programs[core.position] = CoreProgram(program_text(target, used), symbols, core.stack_bytes)
        _check_fit(target, core, used, programs[core.position])
    return programs


def _compile_entry(target: Target, core: CoreOp, calls: Calls) -> tuple[Routine, dict[str, int]]:
    if len(core.body.blocks) != 1:
        raise OpError(core, "the body of a core must be one block; use scf for its control flow")
    builder = Builder(target, ENTRY)
    # The modes outlive a program, and start as floor.
    set_rounding(builder, Rounding.NEAREST_EVEN)
    set_saturation(builder, False)
    surroundings = array.Surroundings(builder, core.position)
    _scope(builder, calls, surroundings.lower).lower(core.body.block)
    return builder.finish(), surroundings.symbols


def _compile_function(target: Target, function: func.FuncOp, calls: Calls, number: int) -> Routine:
    if len(function.body.blocks) != 1:
        raise OpError(function, "a function must be one block; use scf for its control flow")
    sites, types = calls.sites[function], function.function_type.inputs.data
    try:
        parameters = [POINTER if isinstance(t, MemRefType) else llvm_type(t) for t in types]
        builder = Builder(target, routine_name(function), parameters)
        arguments: list[Lowered] = list(builder.function.args)
        for index, alignment in sites.alignments.items():
            pointer = builder.function.args[index]
            storage = frozenset[object](
                {function if index in sites.may_alias else (function, index)}
            )
            if index not in sites.may_alias:
                pointer.add_attribute("noalias")  # Or Peano keeps each load behind every store.
            arguments[index] = MemRef.of_type(types[index], Address(pointer, alignment), storage)
    except UnsupportedError as error:
        raise OpError(function, str(error)) from None
    _scope(builder, calls, _refuse_outside).lower(function.body.block, arguments)
    return builder.finish(number)


def _scope(builder: Builder, calls: Calls, outside: Callable[[SSAValue], Lowered]) -> Scope:
    def lookup(value: SSAValue) -> Lowered:
        is_constant = isinstance(value.owner, arith.ConstantOp)
        return arithmetic.lower_constant(value) if is_constant else outside(value)

    return Scope(builder, {**_LOWERINGS, func.CallOp: calls.lower}, lookup)


def _refuse_outside(value: SSAValue) -> Lowered:
    raise UnsupportedError("a function can use only its arguments and constants")


def _callees(op: Operation) -> list[func.FuncOp]:
    return list(dict.fromkeys(callee_of(c) for c in op.walk() if isinstance(c, func.CallOp)))


def _reached_from(op: Operation) -> Iterator[func.FuncOp]:
    for callee in _callees(op):
        yield callee
        yield from _reached_from(callee)


def _callers_first(device: DeviceOp) -> list[func.FuncOp]:
    graph = {function: _callees(function) for function in device.ops_of(func.FuncOp)}
    try:
        return list(TopologicalSorter(graph).static_order())[::-1]
    except CycleError as error:
        raise OpError(error.args[1][0], "a core cannot run a recursive function") from None


def _check_fit(target: Target, core: CoreOp, routines: list[Routine], program: CoreProgram) -> None:
    """Refuse what clearly cannot fit. Only the linker knows the true sizes."""
    if (size := least_program_bytes(program.ir)) > target.program_bytes:
        raise OpError(
            core,
            f"the program of core {core.position} needs at least {size} bytes, "
            f"but a core holds {target.program_bytes}",
        )
    entry, *functions = routines
    stack = entry.stack_bytes + max((function.stack_bytes for function in functions), default=0)
    if stack > core.stack_bytes:
        raise OpError(
            core,
            f"core {core.position} needs at least {stack} bytes of stack, "
            f"but its stack_size is {core.stack_bytes}",
        )
