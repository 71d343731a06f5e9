"""Bodies that part words into their two 16-bit halves, and join them. The first is the low one."""

from functools import cache

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, i16, i32
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Block, SSAValue

from amdaie_passes.building import Writer


@cache
def half_of_word(index: int) -> Block:
    writer = Writer(block := Block(arg_types=[i32, i16]))
    word: SSAValue = block.args[0]
    if index:
        word = writer.value(arith.ShRUIOp(word, _sixteen(writer)))
    writer.add(YieldOp(writer.value(arith.TruncIOp(word, i16))))
    return block


@cache
def word_of_halves() -> Block:
    writer = Writer(block := Block(arg_types=[i16, i16, i32]))
    low, high = (writer.value(arith.ExtUIOp(half, i32)) for half in block.args[:2])
    high = writer.value(arith.ShLIOp(high, _sixteen(writer)))
    writer.add(YieldOp(writer.value(arith.OrIOp(low, high))))
    return block


def _sixteen(writer: Writer) -> SSAValue:
    return writer.value(arith.ConstantOp(IntegerAttr(16, i32)))
