"""Lowers the scf ops to blocks and phis, and `arith.select`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from llvmlite import ir
from xdsl.dialects import arith, scf
from xdsl.ir import Operation, Region

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.routine import LoopHints
from amdaie_flow.codegen.llvm.types import POINTER, Value, known_integer
from amdaie_flow.codegen.lowering.arithmetic import MAX_INDEX, constant_of
from amdaie_flow.codegen.lowering.scope import (
    ANYWHERE,
    Lowered,
    Lowering,
    MemRef,
    Scope,
    UnsupportedError,
)


class _Join:
    """Several branches reach this block, each with its own values."""

    def __init__(self, builder: Builder, name: str) -> None:
        self._builder = builder
        self.block = builder.new_block(name)
        self._arrivals: list[tuple[ir.Block, Sequence[Lowered], list[Value]]] = []
        self._merged: list[Lowered] = []
        self._phis: list[Value] = []

    def arrive(self, values: Sequence[Lowered]) -> ir.Block:
        """Note that the current block is about to branch here, with `values`."""
        registers = [_register(self._builder, value) for value in values]
        self._arrivals.append((self._builder.block, values, registers))
        for phi, register, merged, value in zip(
            self._phis, registers, self._merged, values, strict=False
        ):
            if isinstance(merged, MemRef) and _shared(merged, value).address != merged.address:
                raise UnsupportedError("a memref that a loop carries must keep its alignment")
            phi.add_incoming(register, self._builder.block)
        return self.block

    def enter(self, *, is_loop: bool = False) -> list[Lowered]:
        self._builder.enter(self.block)
        for index, first in enumerate(self._arrivals[0][2]):
            phi = self._builder.phi(self.block, first.type)
            for block, _, registers in self._arrivals:
                phi.add_incoming(registers[index], block)
            merged = _one_of([values[index] for _, values, _ in self._arrivals], phi)
            if not is_loop:
                factors = (self._builder.factor(incoming) for incoming, _ in phi.incomings)
                self._builder.assume_multiple(phi, math.gcd(*factors))
            elif isinstance(merged, MemRef):
                merged = replace(merged, storage=ANYWHERE)  # A later trip may bring another.
            self._phis.append(phi)
            self._merged.append(merged)
        return self._merged


def _register(builder: Builder, value: Lowered) -> Value:
    return builder.pointer(value.address) if isinstance(value, MemRef) else value


def _shared(first: MemRef, second: Lowered) -> MemRef:
    """Return `first`, with no more known of it than is true of both."""
    if not isinstance(second, MemRef) or (first.sizes, first.strides) != (
        second.sizes,
        second.strides,
    ):
        raise UnsupportedError("the memrefs that a core chooses between need the same layout")
    alignment = math.gcd(first.address.alignment, second.address.alignment)
    shared = first.at(Address(first.address.base, alignment))
    origin = shared.origin if second.origin == second.address else None
    return replace(shared, storage=first.storage | second.storage, origin=origin)


def _one_of(choices: Sequence[Lowered], register: Value) -> Lowered:
    if register.type != POINTER:
        return register
    merged = choices[0]
    for choice in choices:
        merged = _shared(merged, choice)
    return merged.at(Address(register, merged.address.alignment))


def _select(scope: Scope, op: arith.SelectOp) -> list[Lowered]:
    builder, choices = scope.builder, [scope[op.lhs], scope[op.rhs]]
    registers = [_register(builder, choice) for choice in choices]
    return [_one_of(choices, builder.select(scope.value(op.cond), *registers))]


def _choose(scope: Scope, cases: Sequence[tuple[Value, Region]], default: Region) -> list[Lowered]:
    """Run the first region whose condition holds."""
    builder = scope.builder
    after = _Join(builder, "join")
    for index, (condition, region) in enumerate(cases):
        is_done = index == len(cases) - 1 and not default.blocks
        then = builder.new_block("then")
        otherwise = after.arrive([]) if is_done else builder.new_block("else")
        builder.branch(condition, then, otherwise)
        builder.enter(then)
        builder.jump(after.arrive(scope.lower(region.block)))
        if not is_done:
            builder.enter(otherwise)
    if default.blocks:
        builder.jump(after.arrive(scope.lower(default.block)))
    return after.enter()


def lower_if(scope: Scope, op: scf.IfOp) -> list[Lowered]:
    return _choose(scope, [(scope.value(op.cond), op.true_region)], op.false_region)


def _switch(scope: Scope, op: scf.IndexSwitchOp) -> list[Lowered]:
    index = scope.value(op.arg)
    cases = [
        (scope.builder.compare("eq", index, case), region)
        for case, region in zip(op.cases.get_values(), op.case_regions, strict=True)
        if -MAX_INDEX - 1 <= case <= MAX_INDEX
    ]
    return _choose(scope, cases, op.default_region)


def _for(scope: Scope, op: scf.ForOp) -> list[Lowered]:
    builder = scope.builder
    lower, step = scope.value(op.lb), scope.value(op.step)
    carried = [scope[argument] for argument in op.iter_args]
    if (known_step := known_integer(step)) is not None and known_step <= 0:
        raise UnsupportedError("the step of a loop must be positive")
    body, after = _Join(builder, "for"), _Join(builder, "done")
    is_endless = (constant_of(op.ub) or 0) > MAX_INDEX
    upper = None if is_endless else scope.value(op.ub)
    trips = None if upper is None else _known_trips(lower, upper, step)
    if trips == 0:
        return carried
    if trips == 1:
        return scope.lower(op.body.block, [lower, *carried])
    if trips or is_endless:
        builder.jump(body.arrive([lower, *carried]))
    else:
        enters = builder.compare("slt", lower, upper)
        builder.branch(enters, body.arrive([lower, *carried]), after.arrive(carried))
    index, *carried = body.enter(is_loop=True)
    builder.assume_multiple(index, math.gcd(builder.factor(lower), builder.factor(step)))
    carried = scope.lower(op.body.block, [index, *carried])
    following = builder.binary("add", index, step)
    again, out = body.arrive([following, *carried]), after.arrive(carried)
    if is_endless:
        builder.jump(again)
        builder.enter(out)
        return carried
    hints = LoopHints(trips) if trips else None
    builder.branch(builder.compare("slt", following, upper), again, out, hints)
    return after.enter()


def _known_trips(*bounds: Value) -> int | None:
    lower, upper, step = map(known_integer, bounds)
    if lower is None or upper is None or step is None:
        return None
    return len(range(lower, upper, step))


def _while(scope: Scope, op: scf.WhileOp) -> list[Lowered]:
    builder = scope.builder
    test, body, after = _Join(builder, "while"), builder.new_block("do"), builder.new_block("done")
    builder.jump(test.arrive([scope[argument] for argument in op.arguments]))
    condition, *forwarded = scope.lower(op.before_region.block, test.enter(is_loop=True))
    builder.branch(condition, body, after)
    builder.enter(body)
    builder.jump(test.arrive(scope.lower(op.after_region.block, forwarded)))
    builder.enter(after)
    return forwarded


LOWERINGS: dict[type[Operation], Lowering] = {
    arith.SelectOp: _select,
    scf.ForOp: _for,
    scf.IndexSwitchOp: _switch,
    scf.WhileOp: _while,
}
