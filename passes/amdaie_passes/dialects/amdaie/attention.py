"""Attention as a kernel of stage `dispatch`."""

from collections.abc import Sequence
from enum import Enum

from xdsl.dialects.builtin import (
    I64,
    AffineMapAttr,
    ArrayAttr,
    Float32Type,
    FloatAttr,
    IntegerAttr,
    MemRefType,
    UnitAttr,
    f32,
)
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    opt_region_def,
    prop_def,
    traits_def,
)
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException


class LoopRole(Enum):
    """Each is known by which of query, key, value and result it indexes."""

    BATCH = (True, True, True, True)
    ROW = (True, False, False, True)
    """These count the queries, and the query heads that share a key head."""
    KEY = (False, True, True, False)
    KEY_WIDTH = (True, True, False, False)
    VALUE_WIDTH = (False, False, True, True)


@irdl_op_definition
class AttentionOp(IRDLOperation):
    """`result = softmax(score_mod(scale * query . key, mask)) . value`, accumulated in f32.

    `indexing_maps` are projected permutations, in the order of the operands. The mask may lack any
    loop, and has no width.

    `score_mod` maps an f32 score, and the mask's element if there is a mask, to an f32 score. So it
    says what the mask means: a select, a sum, or anything else that is elementwise.

    Query `i`, counted along `query_loop`, sees only the keys from `i - keys_before` to
    `i + keys_after`. With `from_end`, the last query stands at the last key instead of the first at
    the first. A row in which every score is unseen or minus infinity gives zeros, or NaN with
    `nan_if_empty`.
    """

    name = "amdaie.attention"

    query = operand_def(MemRefType)
    key = operand_def(MemRefType)
    value = operand_def(MemRefType)
    mask = opt_operand_def(MemRefType)
    output = operand_def(MemRefType)
    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])
    scale = prop_def(FloatAttr[Float32Type])
    query_loop = opt_prop_def(IntegerAttr[I64])
    keys_before = opt_prop_def(IntegerAttr[I64])
    keys_after = opt_prop_def(IntegerAttr[I64])
    from_end = opt_prop_def(UnitAttr)
    nan_if_empty = opt_prop_def(UnitAttr)
    score_mod = opt_region_def("single_block")

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        "attr-dict `ins` `(` $query `,` $key `,` $value `:` type($query) `,` type($key) `,`"
        " type($value) `)` (`mask` `(` $mask^ `:` type($mask) `)`)?"
        " `outs` `(` $output `:` type($output) `)` (`score_mod` $score_mod^)?"
    )

    def loops_of(self, position: int) -> tuple[int, ...]:
        """Return the loop that indexes each axis of an operand."""
        results = self.indexing_maps.data[position].data.results
        return tuple(each.position for each in results if isinstance(each, AffineDimExpr))

    def loops(self, role: LoopRole) -> tuple[int, ...]:
        """List the loops in the order of the result's axes, or else of the key's."""
        order = dict.fromkeys([*self.loops_of(-1), *self.loops_of(1)])
        return tuple(loop for loop in order if self._indexed_by(loop) == role.value)

    def _indexed_by(self, loop: int) -> tuple[bool, ...]:
        return tuple(loop in self.loops_of(position) for position in (0, 1, 2, -1))

    def verify_(self) -> None:
        self._verify_loops()
        has_bounds = self.keys_before is not None or self.keys_after is not None
        if self.query_loop is None and has_bounds:
            raise VerifyException("keys_before and keys_after need a query_loop")
        if self.query_loop is not None and self.query_loop.value.data not in self.loops(
            LoopRole.ROW
        ):
            raise VerifyException("the query_loop indexes the query and the result only")
        if self.score_mod is not None:
            self._verify_score_mod([f32, *(_memref(m).element_type for m in self.operands[3:-1])])
        elif self.mask is not None:
            raise VerifyException("a mask needs a score_mod region that applies it")

    def _verify_loops(self) -> None:
        maps = [each.data for each in self.indexing_maps]
        ranks = [_memref(operand).get_num_dims() for operand in self.operands]
        if [len(each.results) for each in maps] != ranks or not all(
            each.is_projected_permutation() and each.num_dims == maps[0].num_dims for each in maps
        ):
            raise VerifyException("each operand has a projected permutation of the same loops")
        if sum(len(self.loops(role)) for role in LoopRole) != maps[0].num_dims:
            raise VerifyException("each loop runs over batches, rows, keys or one of the widths")
        single = (LoopRole.KEY, LoopRole.KEY_WIDTH, LoopRole.VALUE_WIDTH)
        if any(len(self.loops(role)) != 1 for role in single):
            raise VerifyException("the keys, their width and the values' width have one loop each")
        widths = {*self.loops(LoopRole.KEY_WIDTH), *self.loops(LoopRole.VALUE_WIDTH)}
        if self.mask is not None and widths.intersection(self.loops_of(3)):
            raise VerifyException("the mask does not vary along a width")

    def _verify_score_mod(self, arguments: Sequence[object]) -> None:
        assert self.score_mod is not None
        block = self.score_mod.block
        if list(block.arg_types) != arguments or not isinstance(block.last_op, YieldScoreOp):
            raise VerifyException(
                "the score_mod region takes an f32 score and the mask's element, and yields a score"
            )


@irdl_op_definition
class YieldScoreOp(IRDLOperation):
    name = "amdaie.yield_score"

    score = operand_def(f32)

    traits = traits_def(IsTerminator())
    assembly_format = "$score attr-dict"


def _memref(value: SSAValue) -> MemRefType:
    assert isinstance(value.type, MemRefType)
    return value.type
