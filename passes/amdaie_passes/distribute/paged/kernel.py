"""A kernel of stage `dispatch` that is a paged attention."""

from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, NoneAttr, bf16, f32, i8, i32
from xdsl.ir import Attribute, SSAValue

from amdaie_passes.building import type_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import AttentionOp, PagedAttentionOp
from amdaie_passes.distribute.attention.kernel import Attention, KeyOperand
from amdaie_passes.distribute.operand import Operand
from amdaie_passes.errors import Error
from amdaie_passes.paged_geometry import ARGUMENTS, Geometry, geometry_of

_ELEMENTS: dict[str, tuple[Attribute, ...]] = {
    **dict.fromkeys(ARGUMENTS, (bf16,)),
    **dict.fromkeys(("k_codes", "v_codes"), (i8,)),
    **dict.fromkeys(("block_table", "prefix_length", "query_starts"), (i32,)),
    "result": (bf16, f32),
}


@dataclass(frozen=True)
class PagedAttention:
    op: PagedAttentionOp
    geometry: Geometry
    attention: Attention
    """What the cores do once a tile is unpacked."""


def match_paged_attention(function: func.FuncOp) -> PagedAttention | None:
    op = next((op for op in function.walk() if isinstance(op, PagedAttentionOp)), None)
    if op is None:
        return None
    if list(function.body.ops)[:-1] != [op] or not set(op.operands) <= set(function.args):
        raise OpError(op, "a paged attention is alone in its kernel, and works on the arguments")
    names = [name for name in ARGUMENTS if name != "query_starts" or op.query_starts]
    shapes = {}
    for name, memory in zip(names, map(type_of, op.operands), strict=True):
        if memory.element_type not in _ELEMENTS[name] or memory.layout != NoneAttr():
            wanted = " or ".join(map(str, _ELEMENTS[name]))
            raise OpError(op, f"{name} must be a contiguous memref of {wanted}, not {memory}")
        shapes[name] = tuple(None if n == DYNAMIC_INDEX else n for n in memory.get_shape())
    try:
        geometry = geometry_of(shapes)
    except Error as error:
        raise OpError(op, str(error)) from None
    return PagedAttention(op, geometry, _unpacked(function, op, geometry.width))


def _unpacked(function: func.FuncOp, op: PagedAttentionOp, width: int) -> Attention:
    """The cores' routines depend only on the types, the widths and the scale."""
    query, key, head, key_width, value_width = range(5)

    def keyed(memory: SSAValue, width_loop: int) -> KeyOperand:
        operand = Operand(memory, (key, head, width_loop))
        return KeyOperand(operand, width_loop, width, is_transposed=False)

    return Attention(
        function,
        AttentionOp.create(properties={"scale": op.scale}),
        Operand(op.query, (query, head, key_width)),
        keyed(op.key, key_width),
        keyed(op.value, value_width),
        mask=None,
        result=Operand(op.output, (query, head, value_width)),
        batches=(),
        key_heads=(head,),
        query_heads=(),
        queries=(query,),
        keys=(key,),
    )
