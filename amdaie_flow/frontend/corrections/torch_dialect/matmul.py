"""Matmuls by NumPy's rules, which PyTorch and ONNX share.

IREE refuses a batch times a vector, and a batch that only the other operand makes static. It reads
some unsigned operands as signed.
"""

from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.generic import generic
from amdaie_flow.frontend.corrections.torch_dialect.rules import Rule
from amdaie_flow.frontend.corrections.torch_dialect.tensor import (
    InvalidOp,
    Tensor,
    broadcast,
    shown,
)
from amdaie_flow.frontend.partition import building


def as_matrices(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """A vector becomes a row on the left, and a column on the right."""
    if not a.rank or not b.rank:
        raise InvalidOp("a scalar cannot be an operand of a matmul")
    return a.with_rank(2), b.unsqueeze(-1) if b.rank == 1 else b


def without_added_axes(result: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Undoes `as_matrices(a, b)` in the result."""
    result = result.squeeze(-2) if a.rank == 1 else result
    return result.squeeze(-1) if b.rank == 1 else result


def contracted(a: Tensor, b: Tensor, accumulator: str) -> Tensor:
    """Multiplies two batches of matrices in the accumulator's type."""
    if len({a.shape[-1], b.shape[-2]} - {None}) > 1:
        raise InvalidOp(f"the shapes {shown(a.shape)} and {shown(b.shape)} cannot be multiplied")
    shape = (*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    *batch, m, n, k = range(len(shape) + 1)

    def body(left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
        left = building.cast(left, str(total.type), signed=not a.dtype.startswith("u"))
        right = building.cast(right, str(total.type), signed=not b.dtype.startswith("u"))
        name = "arith.mulf" if a.is_float else "arith.muli"
        return building.add(total, building.make(name, total.type, left, right))

    loops = [[*batch, m, k][-a.rank :], [*batch, k, n][-b.rank :]]
    return generic([a, b], loops, shape, accumulator, body)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype != b.dtype or a.dtype.startswith("complex"):
        raise InvalidOp(f"it takes real operands of one type, not {a.dtype} and {b.dtype}")
    accumulator = "f32" if a.dtype in ("bf16", "f16") else a.dtype
    return without_added_axes(contracted(*as_matrices(a, b), accumulator), a, b)


def _batch_becomes_static(a: Tensor, b: Tensor) -> bool:
    """IREE joins a batch's axes into one of dynamic size, and cannot split it into static ones."""
    batch = broadcast(a.shape[:-2], b.shape[:-2])
    return len(batch) > 1 and None not in batch and None in (*a.shape[:-2], *b.shape[:-2])


def _torch_matmul(a: Tensor, b: Tensor) -> Tensor | None:
    is_batch_by_vector = min(a.rank, b.rank) == 1 and max(a.rank, b.rank) > 2
    return matmul(a, b) if is_batch_by_vector or _batch_becomes_static(a, b) else None


def _onnx_matmul(a: Tensor, b: Tensor) -> Tensor | None:
    is_plain = a.is_float and min(a.rank, b.rank) > 1 and not _batch_becomes_static(a, b)
    return None if is_plain else matmul(a, b)


RULES: dict[str, Rule] = {"torch.aten.matmul": _torch_matmul, "onnx.MatMul": _onnx_matmul}
