"""Make every fifo's objects one-dimensional, so that tiles of different shapes can share it.

Before:

    %fifo = from_memref %buffer, {%tile} : memref<8x4xi32, 2> -> !fifo<memref<8x4xi32, 2>>
    %tile = access(%fifo, Read) : ... -> memref<8x4xi32, 2>

After:

    %fifo = from_memref %buffer, {%tile} : memref<8x4xi32, 2> -> !fifo<memref<32xi32, 2>>
    %flat = access(%fifo, Read) : ... -> memref<32xi32, 2>
    %tile = memref.reinterpret_cast %flat ... to memref<8x4xi32, 2>

Copies stay as they are: their strides already count elements from the start of an object.
"""

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, ModuleOp, NoneAttr
from xdsl.ir import OpResult
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from amdaie_passes.diagnostics import remark
from amdaie_passes.dialects.amdaie import AMDAIE, AccessOp, ObjectFifoType, fifo_type
from amdaie_passes.editing import users
from amdaie_passes.patterns.strided import row_major_strides


class FlattenObjectFifos(ModulePass):
    name = "iree-amdaie-flatten-logicalobjectfifo"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        fifos = [
            result
            for each in op.walk()
            for result in each.results
            if isinstance(result.type, ObjectFifoType) and result.type.memref.get_num_dims() != 1
        ]
        for fifo in fifos:
            if obstacle := _obstacle(fifo):
                remark(fifo.op, f"not flattened: {obstacle}")
            else:
                _flatten(fifo)


def _obstacle(fifo: OpResult) -> str | None:
    shaped = fifo_type(fifo).memref
    if not shaped.has_static_shape() or not isinstance(shaped.layout, NoneAttr):
        return "its objects have a dynamic shape or a layout"
    for op in [fifo.op, *(use.operation for use in fifo.uses)]:
        if op.dialect_name() != AMDAIE.name:
            return f"it passes through {op.name}"
    return None


def _flatten(fifo: OpResult) -> None:
    before = fifo_type(fifo)
    shaped = before.memref
    shape = shaped.get_shape()
    flat = MemRefType(
        shaped.element_type, [shaped.element_count()], memory_space=shaped.memory_space
    )
    flat_fifo = Rewriter.replace_value_with_new_type(fifo, before.holding(flat))
    for access in users(flat_fifo, AccessOp):
        flat_access = AccessOp(flat_fifo, access.access.data)
        flat_access.attributes.update(access.attributes)
        view = memref.ReinterpretCastOp.from_dynamic(
            flat_access.result, [0], shape, row_major_strides(shape), shaped
        )
        flat_access.location = view.location = access.location
        Rewriter.replace_op(access, [flat_access, view])
