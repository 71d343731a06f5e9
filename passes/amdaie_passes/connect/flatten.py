"""Make every fifo's objects one-dimensional, so that tiles of different shapes can share it.

Before, once combine has put a row of C on B's fifo:

    %fifo = from_memref %buffer, {%tile} : memref<8x4xi32, 2> -> !fifo<memref<8x4xi32, 2>>
    %b = access(%fifo, Read) : ... -> memref<8x4xi32, 2>
    %c = access(%fifo, Read) : ... -> memref<16xi32, 2>

After, each access takes a whole object, which is what a buffer can stand for:

    %fifo = from_memref %buffer, {%tile} : memref<8x4xi32, 2> -> !fifo<memref<32xi32, 2>>
    %b = memref.reinterpret_cast (access(%fifo, Read) -> memref<32xi32, 2>) to memref<8x4xi32, 2>
    %c = memref.reinterpret_cast (access(%fifo, Read) -> memref<32xi32, 2>) to memref<16xi32, 2>

Copies stay as they are: their strides already count elements from the start of an object.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp, NoneAttr
from xdsl.ir import Operation, OpResult
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from amdaie_passes.diagnostics import remark
from amdaie_passes.dialects.amdaie import AMDAIE, AccessOp, ObjectFifoType, fifo_type
from amdaie_passes.editing import rewrite_once
from amdaie_passes.views import view_of


class FlattenObjectFifos(ModulePass):
    name = "iree-amdaie-flatten-logicalobjectfifo"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewrite_once(op, _FlattenFifo(), _ViewWholeObject())


class _FlattenFifo(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        for fifo in op.results:
            if not isinstance(fifo.type, ObjectFifoType) or fifo.type.memref.get_num_dims() == 1:
                continue
            if obstacle := _obstacle(fifo):
                remark(op, f"not flattened: {obstacle}")
                continue
            shaped = fifo.type.memref
            flat = MemRefType(
                shaped.element_type, [shaped.element_count()], memory_space=shaped.memory_space
            )
            rewriter.replace_value_with_new_type(fifo, fifo.type.holding(flat))


class _ViewWholeObject(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AccessOp, rewriter: PatternRewriter, /) -> None:
        if not op.is_whole:
            whole = rewriter.insert(AccessOp(op.fifo, op.access.data))
            whole.attributes.update(op.attributes)
            whole.location = op.location
            rewriter.replace(op, [], [view_of(whole.result, op.result.type, rewriter)])


def _obstacle(fifo: OpResult) -> str | None:
    shaped = fifo_type(fifo).memref
    if not shaped.has_static_shape() or not isinstance(shaped.layout, NoneAttr):
        return "its objects have a dynamic shape or a layout"
    for op in [fifo.op, *(use.operation for use in fifo.uses)]:
        if op.dialect_name() != AMDAIE.name:
            return f"it passes through {op.name}"
    return None
