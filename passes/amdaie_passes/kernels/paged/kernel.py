"""A kernel of stage `dispatch` that is a paged attention."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, NoneAttr, bf16, f32, i8, i32
from xdsl.ir import Attribute, SSAValue

from amdaie_passes.building import type_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import AttentionOp, PagedAttentionOp
from amdaie_passes.errors import Error
from amdaie_passes.kernels.attention.kernel import Attention, KeyOperand
from amdaie_passes.paged_geometry import ARGUMENTS, Geometry, Shape, geometry_of, input_names
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target import DmaLimits, TileKind
from amdaie_passes.tile import Kernel, Operand

_ELEMENTS: dict[str, tuple[Attribute, ...]] = {
    **dict.fromkeys(ARGUMENTS, (bf16,)),
    **dict.fromkeys(("k_codes", "v_codes", "cache"), (i8,)),
    **dict.fromkeys(("block_table", "prefix_length", "query_starts"), (i32,)),
    "result": (bf16, f32),
}


@dataclass(frozen=True, eq=False)
class PagedAttention(Kernel):
    op: PagedAttentionOp
    memories: Mapping[str, SSAValue]
    """These are the op's operands, by their names in `paged_geometry`."""
    geometry: Geometry
    attention: Attention
    """The cores run this once a tile is unpacked."""

    @property
    def shim(self) -> DmaLimits:
        return self.target.tiles[TileKind.SHIM].dma

    def shape(self, name: str) -> tuple[int, ...]:
        return type_of(self.memories[name]).get_shape()

    @property
    def operands(self) -> list[Operand]:
        return self.attention.operands

    @property
    def has_extra_inputs(self) -> bool:
        """It puts five operands on two connections itself, in the manner of `combine`."""
        return True

    def obstacle(self, strategy: ReuseStrategy) -> str:
        return "its lengths decide what comes next on a connection"

    def family(self, strategy: ReuseStrategy) -> Hashable:
        return self.op.scale, self.geometry, tuple(self.op.operand_types)

    @property
    def program(self) -> Mapping[Hashable, int]:
        return self.attention.program


def match_paged_attention(function: func.FuncOp) -> PagedAttention | None:
    op = next((op for op in function.walk() if isinstance(op, PagedAttentionOp)), None)
    if op is None:
        return None
    if list(function.body.ops)[:-1] != [op] or not set(op.operands) <= set(function.args):
        raise OpError(op, "a paged attention is alone in its kernel, and works on the arguments")
    try:
        memories = dict(zip([*input_names(len(op.inputs)), "result"], op.operands, strict=True))
        shapes = {name: _checked_shape(name, memory) for name, memory in memories.items()}
        blocks = [1 if each is None else each.value.data for each in (op.k_blocks, op.v_blocks)]
        geometry = geometry_of(shapes, blocks)
    except Error as error:
        raise OpError(op, str(error)) from None
    attention = _unpacked(function, op, memories, geometry.width)
    return PagedAttention(function, op, memories, geometry, attention)


def _checked_shape(name: str, value: SSAValue) -> Shape:
    memory = type_of(value)
    if memory.element_type not in _ELEMENTS[name] or memory.layout != NoneAttr():
        wanted = " or ".join(map(str, _ELEMENTS[name]))
        raise Error(f"{name} must be a contiguous memref of {wanted}, not {memory}")
    return tuple(None if size == DYNAMIC_INDEX else size for size in memory.get_shape())


def _unpacked(
    function: func.FuncOp, op: PagedAttentionOp, memories: Mapping[str, SSAValue], width: int
) -> Attention:
    """The cores' routines depend only on the types, the widths and the scale."""
    query, key, head, key_width, value_width = range(5)

    def keyed(memory: SSAValue, width_loop: int) -> KeyOperand:
        operand = Operand(memory, (key, head, width_loop))
        return KeyOperand(operand, width_loop, width, is_transposed=False)

    return Attention(
        function,
        AttentionOp.create(properties={"scale": op.scale}),
        Operand(memories["q"], (query, head, key_width)),
        keyed(memories["k"], key_width),
        keyed(memories["v"], value_width),
        mask=None,
        result=Operand(op.output, (query, head, value_width)),
        batches=(),
        key_heads=(head,),
        query_heads=(),
        queries=(query,),
        keys=(key,),
    )
