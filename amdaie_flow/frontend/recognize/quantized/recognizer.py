"""Gives the NPU each matmul in normal form whose weights are quantised, packed if it can."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.kernel import Kernel, Memref, Refusal
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.extent import static_sum
from amdaie_flow.frontend.reading.structured import Structured, element_type
from amdaie_flow.frontend.recognize.matmul.kernel import matmul_kernel, matmul_kernels
from amdaie_flow.frontend.recognize.matmul.normal_form import is_matmul
from amdaie_flow.frontend.recognize.quantized.operand import quantized_operand
from amdaie_flow.frontend.recognize.quantized.tables import memref_of
from amdaie_flow.frontend.recognize.quantized.weights import (
    Matrix,
    PackedWeights,
    read_weights,
)
from amdaie_flow.options import Options

_OFFSETS = ("zero_points", "minimums")


def recognize(placement: Placement) -> None:
    for matmul in list(filter(is_matmul, placement.ops())):
        op = Structured.of(matmul)
        assert op is not None
        if element_type(op.operands[0]) != "bf16" or (found := quantized_operand(op)) is None:
            continue
        try:
            kernel = _packed_kernel(op, found.place, placement.options)
        except Refusal as refusal:
            reason = (
                f"its {found.stored_bytes:,} bytes of quantised weights are widened, "
                f"and read as {2 * found.weights:,}; {refusal}"
            )
            kernel = replace(matmul_kernel(matmul, placement.options), reason=reason)
        placement.launch(kernel)


def _packed_kernel(op: Structured, place: int, options: Options) -> Kernel:
    if place == 0:
        _swap_operands(op)
    for kernel in matmul_kernels(op.op, options, orders_rhs=True):
        if (matrix := _matrix(kernel.arguments["lhs"], kernel.arguments["rhs"])) is not None:
            with building.before(op.op):
                return _with_weights(kernel, matrix, read_weights(matrix))
    raise Refusal("packed weights must be one matrix of static size, which every row multiplies")


def _swap_operands(op: Structured) -> None:
    """The body does the same to both."""
    op.op.operands[0], op.op.operands[1] = op.operands[1::-1]
    op.op.attributes["indexing_maps"] = building.map_array([*op.maps[1::-1], op.maps[2]])


def _matrix(rows: Memref, weights: Memref) -> Matrix | None:
    strides, offset = [run.stride.static for run in weights.runs], static_sum(weights.offset)
    match weights.shape, strides, [loop in rows.loops for loop in weights.loops]:
        case (int(outputs), int(terms)), [int(across), int(along)], [False, True]:
            if offset is not None:
                return Matrix(weights.root, (outputs, terms), (across, along), offset)
    return None


def _with_weights(kernel: Kernel, matrix: Matrix, parts: Sequence[PackedWeights]) -> Kernel:
    first = parts[0]
    tables = {name: memref_of([each.tables[name] for each in parts]) for name in first.tables}
    rows, _, *others = kernel.arguments.items()

    def body(lhs: ir.Value, *arguments: ir.Value) -> None:
        weights = _dequantize(first, matrix.shape, arguments[: len(tables)])
        kernel.body(lhs, weights, *arguments[len(tables) :])

    return replace(kernel, arguments=dict([rows, *tables.items(), *others]), body=body)


def _dequantize(
    weights: PackedWeights, shape: tuple[int, int], operands: Sequence[ir.Value]
) -> ir.Value:
    given = asdict(weights.layout) | {"group": weights.group}
    attributes = {
        name: ir.UnitAttr.get() if value is True else building.integer(value)
        for name, value in given.items()
        if value is not None and value is not False
    }
    for name in weights.tables.keys() & _OFFSETS:
        attributes["offset"] = ir.StringAttr.get(name.removesuffix("s"))
    result = ir.MemRefType.get(shape, ir.BF16Type.get())
    with ir.Location.name("weights"):
        return building.make("amdaie.dequantize", result, *operands, **attributes)
