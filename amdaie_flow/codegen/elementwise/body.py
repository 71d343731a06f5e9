"""Evaluates the body of an epilogue op by op, on lanes in place of scalars."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, bf16
from xdsl.ir import Block, Operation, SSAValue

from amdaie_flow.codegen.elementwise import float_ops, integer_ops, support
from amdaie_flow.codegen.elementwise.activations import Activation, activations_in
from amdaie_flow.codegen.elementwise.constants import known_value
from amdaie_flow.codegen.elementwise.demand import Demand, demands
from amdaie_flow.codegen.elementwise.integer_ops import Integer
from amdaie_flow.codegen.elementwise.vector_math import rounding
from amdaie_flow.codegen.elementwise.vector_math.arithmetic import Precision
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.gates import gated
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed
from amdaie_passes.diagnostics import OpError


def scalar_ops(generic: Operation, body: Block) -> list[support.ScalarOp]:
    """Describe the body's ops as `support` sees them, and refuse those that cores cannot run."""
    for value in (value for op in body.ops for value in op.operands):
        if not body.is_ancestor(value.owner) and known_value(value) is None:
            raise OpError(generic, "an epilogue can use only its operands and constants")
    scalars = []
    for op, demand in demands(body).items():
        scalar = support.ScalarOp(
            op.name,
            tuple(map(str, op.operand_types)),
            ", ".join(map(str, op.result_types)),
            tuple(map(known_value, op.operands)),
            feeds_integer=demand is Demand.EXACT,
        )
        if reason := support.refusal(scalar):
            raise OpError(op, reason)
        scalars.append(scalar)
    return scalars


def evaluate(
    body: Block, lanes: Lanes, arguments: Sequence[Packed], wanted: Sequence[SSAValue]
) -> list[Packed]:
    """Compute the `wanted` values, from each operand's elements as memory holds them."""
    values = _Values(lanes)
    for argument, packed in zip(body.args, arguments, strict=True):
        values.unpack(argument, packed)
    activations = activations_in(body)
    for op, demand in demands(body).items():
        if op in activations:  # The builder drops the code of its earlier ops.
            values.activate(op.results[0], activations[op])
        elif known_value(op.results[0]) is None:
            values.compute(op, demand)
    return [values.pack(value) for value in wanted]


class _Values:
    """A bf16 value may be held in f32, unrounded. Only a sum of bf16 values reads it so."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._held: dict[SSAValue, Floats | Integer | Mask] = {}

    def unpack(self, value: SSAValue, packed: Packed) -> None:
        bits = Ints(self._lanes, packed.bits // self._lanes.count, packed)
        if isinstance(value.type, IntegerType):
            span = range(2**bits.width) if bits.width < 32 else None
            self._held[value] = Integer(bits.width, bits.resized(32), span)
        else:
            self._held[value] = Floats(bits)

    def pack(self, value: SSAValue) -> Packed:
        if isinstance(value.type, IntegerType):
            return self._integer(value).low.resized(value.type.bitwidth).packed
        floats = self._floats(value)
        return (floats if value.type == bf16 else floats.to_f32()).bits.packed

    def compute(self, op: Operation, demand: Demand) -> None:
        result: Floats | Integer | Mask
        if op.name == "arith.select":
            result = self._select(*op.operands)
        elif isinstance(op.results[0].type, IntegerType):
            result = self._integer_op(op, op.results[0].type.bitwidth)
        else:
            result = self._float_op(op, demand)
        self._held[op.results[0]] = result

    def activate(self, result: SSAValue, activation: Activation) -> None:
        self._held[result] = gated(self._floats(activation.argument), activation.gate)

    def _select(self, condition: SSAValue, chosen: SSAValue, other: SSAValue) -> Floats | Integer:
        if isinstance(chosen.type, IntegerType):
            return self._integer(other).where(self._mask(condition), self._integer(chosen))
        return self._floats(other).where(self._mask(condition), self._floats(chosen))

    def _integer_op(self, op: Operation, width: int) -> Integer | Mask:
        if isinstance(op, arith.CmpfOp):
            predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
            return float_ops.compare(predicate, *map(self._floats, op.operands))
        if op.name == "arith.bitcast":
            return Integer(width, self._floats(op.operands[0]).to_f32().bits)
        if op.name in ("arith.fptosi", "arith.fptoui"):
            return Integer(width, rounding.to_ints(self._floats(op.operands[0]), 2**width))
        if width == 1 and op.name in integer_ops.LOGIC:
            return integer_ops.LOGIC[op.name](*map(self._mask, op.operands))
        operands = [self._integer(operand) for operand in op.operands]
        if isinstance(op, arith.CmpiOp):
            predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
            return integer_ops.compare(predicate, *operands)
        if op.name in ("arith.extsi", "arith.extui", "arith.trunci"):
            return integer_ops.resize(operands[0], width, signed=op.name == "arith.extsi")
        return integer_ops.ARITHMETIC[op.name](*operands)

    def _float_op(self, op: Operation, demand: Demand) -> Floats:
        first = op.operands[0]
        precision = Precision.COARSE if demand is Demand.BF16 else Precision.FINE
        if op.name in ("arith.extf", "arith.truncf"):
            return self._floats(first)
        if op.name == "arith.bitcast":
            return Floats(self._integer(first).low)
        if op.name in ("arith.sitofp", "arith.uitofp"):
            signed, x = op.name == "arith.sitofp", self._integer(first)
            words = x.extended(signed=signed).low
            return rounding.from_ints(words, x.bound(signed=signed), signed=signed)
        if op.name in ("math.fpowi", "math.powf"):
            exponent = known_value(op.operands[1])
            assert exponent is not None
            return float_ops.power(self._floats(first), exponent, precision)
        if op.name in float_ops.EXACT:
            return float_ops.EXACT[op.name](*map(self._floats, op.operands))
        if demand >= Demand.QUANTISED and op.name in float_ops.CORRECTLY_ROUNDED:
            return float_ops.CORRECTLY_ROUNDED[op.name](*map(self._floats, op.operands))
        read = self._unrounded if op.name in ("arith.addf", "arith.subf") else self._floats
        return float_ops.APPROXIMATE[op.name](*map(read, op.operands), precision)

    def _unrounded(self, value: SSAValue) -> Floats:
        if (known := known_value(value)) is not None:
            return Floats.constant(self._lanes, known)
        held = self._held[value]
        assert isinstance(held, Floats)
        return held

    def _floats(self, value: SSAValue) -> Floats:
        floats = self._unrounded(value)
        return floats.to_bf16() if value.type == bf16 else floats

    def _integer(self, value: SSAValue) -> Integer:
        assert isinstance(value.type, IntegerType)
        if (known := known_value(value)) is not None:
            return Integer.constant(self._lanes, int(known), value.type.bitwidth)
        held = self._held[value]
        assert not isinstance(held, Floats)
        return Integer.from_mask(held) if isinstance(held, Mask) else held

    def _mask(self, value: SSAValue) -> Mask:
        held = self._held.get(value)
        return held if isinstance(held, Mask) else self._integer(value).has_bit(0)
