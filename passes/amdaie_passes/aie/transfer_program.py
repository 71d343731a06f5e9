"""Read a runtime sequence into the plain data that `amdaie_passes.control` runs."""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import groupby

from xdsl.dialects import affine, arith, memref, scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerAttr, MemRefType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from amdaie_passes.aie.translate import configuration, instructions, is_static
from amdaie_passes.aie.translate.sequence import InstructionOp, instruction
from amdaie_passes.building import type_of
from amdaie_passes.control import program
from amdaie_passes.control.expression import Expression, combine
from amdaie_passes.control.verify import Verifier
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie, aiex, amdaie
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.dialects.scf import ForallOp
from amdaie_passes.editing import made_by, ops_in
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.target import Direction, registers

_ARITHMETIC: Mapping[type[Operation], str] = {
    arith.AddiOp: "+",
    arith.SubiOp: "-",
    arith.MuliOp: "*",
    arith.DivUIOp: "floordiv",
    arith.FloorDivSIOp: "floordiv",
    arith.CeilDivUIOp: "ceildiv",
    arith.CeilDivSIOp: "ceildiv",
    arith.RemUIOp: "mod",
    arith.MinSIOp: "min",
    arith.MaxSIOp: "max",
}
_AFFINE = {
    AffineBinaryOpKind.Add: "+",
    AffineBinaryOpKind.Mul: "*",
    AffineBinaryOpKind.FloorDiv: "floordiv",
    AffineBinaryOpKind.CeilDiv: "ceildiv",
    AffineBinaryOpKind.Mod: "mod",
}


def transfer_program(sequence: aie.RuntimeSequenceOp) -> program.TransferProgram:
    arguments = sequence.body.block.args
    if not all(isinstance(argument.type, MemRefType) for argument in arguments):
        raise OpError(sequence, "a kernel's arguments are memrefs")
    moved = _moved_by_instructions(sequence)
    if is_static(sequence):
        steps: tuple[program.Step, ...] = (program.Literal(tuple(instructions(sequence))),)
    else:
        reader = _Reader(sequence)
        steps = reader.steps(sequence.body.block)
        moved |= reader.moved

    def describe(position: int, memory: MemRefType) -> program.Argument:
        shape = tuple(None if size == DYNAMIC_INDEX else size for size in memory.get_shape())
        is_read, is_written = (
            (position, Direction.MM2S) in moved,
            (position, Direction.S2MM) in moved,
        )
        return program.Argument(
            str(memory.element_type), element_bytes(memory), shape, is_read, is_written
        )

    return program.TransferProgram(tuple(describe(a.index, type_of(a)) for a in arguments), steps)


def _moved_by_instructions(sequence: aie.RuntimeSequenceOp) -> set[tuple[int, Direction]]:
    if not ops_in(sequence, aiex.AddressPatchOp):
        return set()
    device = aie.DeviceOp.around(sequence)
    stream = (instruction(op) for op in sequence.walk() if isinstance(op, InstructionOp))
    return Verifier(device.target, configuration(device)).buffers_moved(stream)


class _Reader:
    def __init__(self, sequence: aie.RuntimeSequenceOp) -> None:
        self.moved: set[tuple[int, Direction]] = set()
        self._sequence = sequence
        self._channels = {
            op.sym_name.data: program.ShimChannel(
                op.position.column, op.direction.data, op.channel.value.data
            )
            for op in aie.DeviceOp.around(sequence).body.ops
            if isinstance(op, aie.ShimDmaAllocationOp)
        }
        arguments = sequence.body.block.args
        self._names: dict[SSAValue, str] = {a: program.argument_name(a.index) for a in arguments}
        self._origins: dict[SSAValue, int] = {a: a.index for a in arguments}
        self._stage_sources: list[SSAValue] = list(arguments)

    def steps(self, block: Block) -> tuple[program.Step, ...]:
        steps: list[program.Step] = []
        ops = (op for op in block.ops if not isinstance(op, memref.GetGlobalOp))
        for are_instructions, run in groupby(ops, lambda op: isinstance(op, InstructionOp)):
            if are_instructions:
                steps.append(program.Reprogram(tuple(map(instruction, run))))
            else:
                steps += (step for op in run if (step := self._step(op)) is not None)
        return tuple(steps)

    def _step(self, op: Operation) -> program.Step | None:
        match op:
            case amdaie.TransferOp():
                if (channel := self._channels.get(op.channel.string_value())) is None:
                    raise OpError(op, f"there is no aie.shim_dma_allocation {op.channel}")
                memory = self._memory(op.host, op)
                if op.host in self._origins:
                    self.moved.add((self._origins[op.host], channel.direction))
                return program.Transfer(channel, memory, self._strided(op.host, op.host_slice))
            case amdaie.StageOp():
                return self._stage(op)
            case amdaie.EncodeOp():
                return self._encode(op)
            case amdaie.PackOp():
                source = self._memory(op.source, op)
                self._origins[op.result] = self._origin(op.source, op)
                tiles = self._strided(op.source, op.source_slice)
                order = self._strided(op.result, op.target_slice)
                unit, size = element_bytes(type_of(op.result)), op.tile_bytes.value.data
                return program.Pack(self._define(op.result), source, tiles, size, order, unit)
            case amdaie.HostScratchOp():
                unit = element_bytes(type_of(op.result))
                return program.Scratch(self._define(op.result), self._expression(op.size), unit)
            case amdaie.HostLoadOp():
                argument = self._argument(op.source, op, "loaded from")
                self.moved.add((argument, Direction.MM2S))
                return program.Load(self._define(op.result), argument, self._all(op.indices))
            case amdaie.HostCheckOp():
                value, low, high = self._all([op.value, op.low, op.high])
                subject, indices = op.subject.data, self._all(op.indices)
                return program.Check(value, low, high, subject, indices, op.reason.data)
            case amdaie.StartOp():
                rtp_buffers = (
                    _rtp_buffer(*pair, op) for pair in zip(op.buffers, op.locks, strict=True)
                )
                return program.Start(self._all(op.values), tuple(rtp_buffers))
            case amdaie.SubmissionsOp():
                counts, cycles = self._all(op.counts), self._expression(op.wave_cycles)
                variables = tuple(map(self._define, op.body.block.args))
                return program.Submissions(counts, cycles, variables, self.steps(op.body.block))
            case scf.ForOp() if not op.iter_args:
                start, stop, step = self._all([op.lb, op.ub, op.step])
                variable = self._define(op.body.block.args[0])
                return program.Loop(variable, start, stop, step, self.steps(op.body.block))
            case ForallOp():
                axes = list(
                    zip(
                        map(self._define, op.induction_variables), self._all(op.bounds), strict=True
                    )
                )
                body = self.steps(op.body.block)
                for variable, bound in reversed(axes):
                    body = (program.Loop(variable, 0, bound, 1, body),)
                return body[0]
            case scf.YieldOp() | memref.ExtractStridedMetaDataOp():
                return None
        if op.regions or not op.results or any(r.type != IndexType() for r in op.results):
            raise OpError(op, f"{op.name} cannot stand in symbolic control code")
        return None

    def _stage(self, op: amdaie.StageOp) -> program.Stage:
        if op.source in self._origins:
            self._origins[op.result] = self._origins[op.source]
        if op.source not in self._stage_sources:
            raise OpError(op, "only an argument or an encoding can be staged")
        axes, groups, multiples = (each.get_values() for each in (op.axes, op.groups, op.multiples))
        name, source = self._define(op.result), self._stage_sources.index(op.source)
        masked = op.masked.get_values() if op.masked else ()
        return program.Stage(name, source, axes, self._all(op.sizes), groups, multiples, masked)

    def _encode(self, op: amdaie.EncodeOp) -> program.Encode:
        if op.parent_op() is not self._sequence:
            raise OpError(op, "it must stand at the top of the control code")
        for source in op.sources:
            argument = source.owner.source if isinstance(source.owner, amdaie.StageOp) else source
            self.moved.add((self._argument(argument, op, "encoded"), Direction.MM2S))
        self._stage_sources.append(op.result)
        sources, shape = tuple(self._names[each] for each in op.sources), op.result.type.get_shape()
        parameters = op.parameters.get_values()
        return program.Encode(self._define(op.result), op.format.data, parameters, sources, shape)

    def _define(self, value: SSAValue) -> str:
        return self._names.setdefault(value, f"v{len(self._names)}")

    def _origin(self, value: SSAValue, user: Operation) -> int:
        if value not in self._origins:
            raise OpError(user, "the host's memory is an argument, staged, packed or as it is")
        return self._origins[value]

    def _argument(self, value: SSAValue, user: Operation, verb: str) -> int:
        position = self._origin(value, user)
        if self._names[value] != program.argument_name(position):
            raise OpError(user, f"only an argument can be {verb}")
        return position

    def _memory(self, value: SSAValue, user: Operation) -> str:
        if not isinstance(value.owner, amdaie.HostScratchOp | amdaie.EncodeOp | amdaie.StageOp):
            self._origin(value, user)
        return self._names[value]

    def _strided(self, memory: SSAValue, part: Slice) -> program.Strided:
        if not part.sizes:
            name, axes = self._names[memory], range(type_of(memory).get_num_dims())
            whole = tuple((program.size_of(name, i), program.stride_of(name, i)) for i in axes)
            return program.Strided(0, whole)
        offsets, sizes, strides = map(self._all, (part.offsets, part.sizes, part.strides))
        terms = (combine("*", *pair) for pair in zip(offsets, strides, strict=True))
        offset = reduce(lambda total, term: combine("+", total, term), terms)
        return program.Strided(offset, tuple(zip(sizes, strides, strict=True)))

    def _all(self, indices: Iterable[Index]) -> tuple[Expression, ...]:
        return tuple(map(self._expression, indices))

    def _expression(self, index: Index) -> Expression:
        if isinstance(index, int):
            return index
        if index in self._names:
            return self._names[index]
        match op := index.owner:
            case arith.ConstantOp(value=IntegerAttr() as constant):
                return constant.value.data
            case amdaie.HostCheckOp():
                return self._expression(op.value)
            case affine.ApplyOp():
                return self._affine(op.map.data.results[0], op)
            case memref.DimOp() if (axis := Polynomial.of(op.index).constant) is not None:
                return program.size_of(self._memory(op.source, op), axis)
            case memref.ExtractStridedMetaDataOp() if index in op.sizes:
                return program.size_of(self._memory(op.source, op), op.sizes.index(index))
            case memref.ExtractStridedMetaDataOp() if index in op.strides:
                return program.stride_of(self._memory(op.source, op), op.strides.index(index))
            case Operation() if type(op) in _ARITHMETIC:
                return combine(_ARITHMETIC[type(op)], *self._all(op.operands))
        assert isinstance(op, Operation), "every loop's variable has a name"
        raise OpError(op, f"the control code cannot compute with {op.name}")

    def _affine(self, expression: AffineExpr, op: affine.ApplyOp) -> Expression:
        match expression:
            case AffineConstantExpr():
                return expression.value
            case AffineDimExpr():
                return self._expression(op.mapOperands[expression.position])
            case AffineSymExpr():
                return self._expression(op.mapOperands[op.map.data.num_dims + expression.position])
        assert isinstance(expression, AffineBinaryOpExpr)
        left, right = self._affine(expression.lhs, op), self._affine(expression.rhs, op)
        return combine(_AFFINE[expression.kind], left, right)


def _rtp_buffer(buffer: SSAValue, lock: SSAValue, start: Operation) -> tuple[int, int]:
    memory, guard = made_by(buffer, aie.BufferOp, start), made_by(lock, aie.LockOp, start)
    if memory.address is None or guard.lock_id is None:
        raise OpError(start, "its buffers need addresses and its locks need ids")
    return (
        registers.address(memory.position, registers.DATA_MEMORY + memory.address.value.data),
        registers.lock_address(guard.position, guard.lock_id.value.data),
    )
