"""Emits products of a vector and a row-major bf16 matrix, on the lane-wise MAC.

A stream brings a core at most four elements a cycle, so these loops are short rather than quick.
"""

import operator
from collections.abc import Sequence
from functools import reduce
from math import gcd

from amdaie_flow.codegen.elementwise.vector_math.floats import Floats, dot
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed, weave
from amdaie_flow.codegen.elementwise.vector_math.rows import reduce_rows
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, join, splat
from amdaie_flow.codegen.llvm.types import BF16, F32, I16, I32, Value, bytes_of, constant, vector
from amdaie_flow.codegen.matmul.accumulator import load_accumulator, store_accumulator

_OPERAND = vector(32, BF16)
"""One MAC multiplies two of these."""
SUMS = 16
"""Widths, and the rows that are summed together, are multiples of this."""

_MACS = {"aie2": "bf.{}16.conf", "aie2p": "I512.I512.ACC1024.bf.{}.conf"}
_LANE_WISE = 60


def emit_dot(
    builder: Builder, matrix: Address, x: Address, partials: Address, rows: int, width: int
) -> None:
    factors = _operands(builder, x, width)
    with counted_loop(builder, rows) as loop:
        row = _operands(builder, loop.walk(matrix, width * bytes_of(BF16)), width)
        name = _MACS[builder.target.isa].format("mul")
        first = builder.intrinsic(name, row[0], factors[0], _LANE_WISE)
        total = _accumulate(builder, first, row[1:], factors[1:], constant(I32, _LANE_WISE))
        store_accumulator(builder, total, loop.walk(partials, _partial_bytes(builder)), F32)


def emit_segmented_dot(
    builder: Builder,
    matrix: Address,
    x: Address,
    partials: Address,
    segments: int,
    width: int,
    first: Value,
    period: Value,
) -> None:
    """Every trip stores its sums, so the loop has no branch at the end of a row."""
    size, pitch = width * bytes_of(BF16), _partial_bytes(builder)
    first_row = builder.binary("udiv", first, period)
    first_column = builder.binary("sub", first, builder.binary("mul", first_row, period))
    last_column = builder.binary("sub", period, 1)
    start = builder.indexed(partials, first_row, pitch)
    earlier = load_accumulator(builder, start, F32, builder.target.dot_lanes)
    with counted_loop(builder, segments) as loop:
        row, column, carried = map(loop.carry, (first_row, first_column, earlier))
        # Bit 0 of the conf word makes the MAC start from zero.
        conf = builder.select(builder.compare("eq", column, 0), _LANE_WISE | 1, _LANE_WISE)
        segment = _operands(builder, loop.walk(matrix, size), width)
        factors = _operands(builder, builder.indexed(x, column, size), width)
        total = _accumulate(builder, carried, segment, factors, conf)
        store_accumulator(builder, total, builder.indexed(partials, row, pitch), F32)
        wraps = builder.compare("eq", column, last_column)
        loop.update(carried, total)
        loop.update(column, builder.select(wraps, 0, builder.binary("add", column, 1)))
        loop.update(row, builder.binary("add", row, builder.cast("zext", wraps, I32)))


def emit_sum(builder: Builder, partials: Address, sums: Address, rows: int) -> None:
    """Each level of a tree halves the partial sums of a row, and doubles the rows in a vector."""
    lanes = Lanes(builder, 16 if builder.target.isa == "aie2" else 64)
    pitch = _partial_bytes(builder)
    size = SUMS * pitch

    def folded(address: Address, size: int) -> Floats:
        if size == lanes.count // SUMS * pitch:
            return _in_sixteens(lanes, address, pitch)
        halves = [folded(address + at, size // 2).bits.packed for at in (0, size // 2)]
        even, odd = weave(halves, halves[0].bits).deinterleave(32)
        return Floats(Ints(lanes, 32, even)) + Floats(Ints(lanes, 32, odd))

    with counted_loop(builder, rows // SUMS, keeps_order=True) as loop:
        block = folded(loop.walk(partials, size), size)
        totals = reduce_rows(block, lanes.count // SUMS, operator.add)
        totals.bits.packed.store_first(loop.walk(sums, SUMS * bytes_of(F32)), SUMS, 32)


def emit_axpy(
    builder: Builder, matrix: Address, x: Address, accumulator: Address, rows: int, width: int
) -> None:
    """A trip takes two rows, since a MAC of aie2 adds two products to each lane."""
    lanes, item = Lanes(builder, gcd(width, 64)), bytes_of(BF16)
    with counted_loop(builder, width // lanes.count) as across:
        columns = across.walk(matrix, lanes.count * item)
        place = across.walk(accumulator, lanes.count * bytes_of(F32))
        earlier = _load(lanes, place, 32).bits
        with counted_loop(builder, rows // 2) as down:
            carried = earlier.carried_by(down)
            pair, factors = down.walk(columns, 2 * width * item), down.walk(x, 2 * item)
            products = [
                (_load(lanes, pair + n * width * item, 16), _repeated(lanes, factors + n * item))
                for n in range(2)
            ]
            total = dot(products, Floats(carried)).bits
            carried.update(down, total)
        total.packed.store(place)


def _in_sixteens(lanes: Lanes, address: Address, pitch: int) -> Floats:
    """Load rows with 16 partial sums each. Adding up a row's whole vectors takes no shuffle."""
    size, parts = VECTOR_BITS // 8, []
    for start in range(0, pitch, size):
        rows = (address + row * pitch + start for row in range(lanes.count // SUMS))
        vectors = (lanes.builder.load(vector(SUMS, I32), each) for each in rows)
        parts.append(Floats(Ints.of(lanes, 32, vectors)))
    return reduce(operator.add, parts)


def _partial_bytes(builder: Builder) -> int:
    return builder.target.dot_lanes * bytes_of(F32)


def _operands(builder: Builder, address: Address, width: int) -> list[Value]:
    """Zeros fill up a last half."""
    whole, rest = divmod(width, _OPERAND.count)
    operands = [builder.load(_OPERAND, address + n * bytes_of(_OPERAND)) for n in range(whole)]
    if rest:
        half = builder.load(vector(rest, BF16), address + whole * bytes_of(_OPERAND))
        operands.append(join(builder, [half, constant(half.type, 0.0)]))
    return operands


def _accumulate(
    builder: Builder, total: Value, left: Sequence[Value], right: Sequence[Value], conf: Value
) -> Value:
    """Only the first MAC takes `conf`."""
    for pair in zip(left, right, strict=True):
        total = builder.intrinsic(_MACS[builder.target.isa].format("mac"), *pair, total, conf)
        conf = constant(I32, _LANE_WISE)
    return total


def _load(lanes: Lanes, address: Address, bits: int) -> Floats:
    return Floats(Ints(lanes, bits, Packed.load(lanes.builder, address, lanes.count * bits)))


def _repeated(lanes: Lanes, address: Address) -> Floats:
    whole = splat(lanes.builder, lanes.builder.load(I16, address))
    return Floats(Ints.of(lanes, 16, [whole] * -(-lanes.count * 16 // VECTOR_BITS)))
