"""A kernel of stage `dispatch`, read as `results = tail(lhs @ rhs, extras)`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from math import prod

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import AnyFloat, FixedBitwidthType, IntegerType, StringAttr, bf16
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Attribute, BlockArgument, Operation
from xdsl.ir.affine import AffineDimExpr
from xdsl.utils.hints import isa

from amdaie_passes.building import type_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.dialects.hal import target_config, target_of
from amdaie_passes.distribute.matmul.form import check_form
from amdaie_passes.distribute.operand import Loops, Operand, static_loop_sizes
from amdaie_passes.target import MacShape, Target
from amdaie_passes.target.epilogue_costs import tail_cost, tail_stack_bytes
from amdaie_passes.target.matmul_costs import KernelCycles, kernel_cycles

_USUAL_SIZE = 512
"""What plans assume for a size that is known only at run time."""


class Extent(Enum):
    """How much of an extra operand one tile of the result needs."""

    TILE = "tile"
    ROW = "row"
    COLUMN = "column"


@dataclass(frozen=True)
class Factor:
    """The left or the right operand of the multiplication."""

    operand: Operand
    width: Loops
    """The loops that it alone has: M or N."""
    k_contiguous: bool
    is_unsigned: bool


@dataclass(frozen=True, eq=False)
class Product:
    function: func.FuncOp
    lhs: Factor
    rhs: Factor
    batch: Loops
    depth: Loops
    """K."""
    sum_type: Attribute
    tail: GenericOp
    """Its inputs are the sums, then `extras`."""
    extras: Sequence[Operand]
    results: Sequence[Operand]

    @property
    def operands(self) -> list[Operand]:
        return [self.lhs.operand, self.rhs.operand, *self.extras, *self.results]

    @property
    def element_type(self) -> Attribute:
        return self.lhs.operand.type.element_type

    @cached_property
    def target(self) -> Target:
        return target_of(self.function)

    @property
    def uses_block_float(self) -> bool:
        """Rounding to bf16 and then to bfp16 would lose more than `fast` allows."""
        if "amdaie.rounded" in self.function.attributes:
            return False
        is_fast = target_config(self.function).get("precision") == StringAttr("fast")
        return is_fast and str(self.element_type) == "bf16" and "bfp16" in self.target.mac_shapes

    @cached_property
    def mac(self) -> MacShape:
        return self.target.mac_shapes[self._mac_kind]

    @cached_property
    def kernel(self) -> KernelCycles:
        return kernel_cycles(self.target, self._mac_kind)

    @property
    def _mac_kind(self) -> str:
        return "bfp16" if self.uses_block_float else str(self.element_type)

    @property
    def stack_bytes(self) -> int:
        names = [op.name for op in self.tail.body.ops]
        return max(self.mac.stack_bytes, tail_stack_bytes(self.target, names))

    @property
    def sum_bytes(self) -> int:
        return element_bytes(type_of(self.tail.inputs[0]))

    @property
    def is_static(self) -> bool:
        return all(operand.type.has_static_shape() for operand in self.operands)

    @cached_property
    def usual_sizes(self) -> Mapping[int, int]:
        loops = (loop for operand in self.operands for loop in operand.loops)
        return dict.fromkeys(loops, _USUAL_SIZE) | static_loop_sizes(self.operands)

    def size(self, group: Loops) -> int:
        return prod(self.usual_sizes[loop] for loop in group)

    @cached_property
    def tail_cost(self) -> tuple[int, float]:
        """Bytes of program, and cycles for each 16 elements."""
        ops = list(self.tail.body.ops)[:-1]
        has_floats = any(isa(value.type, AnyFloat) for op in ops for value in op.results)
        to_integers = any(isinstance(r.type.element_type, IntegerType) for r in self.results)
        narrow = all(result.type.element_type == bf16 for result in self.results)
        return tail_cost(self.target, [op.name for op in ops], has_floats and to_integers, narrow)

    def factor_groups(self, factor: Factor) -> list[Loops]:
        """The factor's loops as batch, rows and columns."""
        matrix = [factor.width, self.depth]
        return [self.batch, *(matrix if factor.k_contiguous else matrix[::-1])]

    def tail_groups(self, operand: Operand) -> list[Loops]:
        """Likewise for an extra operand or a result; a group that it lacks is empty."""
        groups = (self.batch, self.lhs.width, self.rhs.width)
        is_result = operand in self.results
        return [group if is_result or operand.varies_with(group) else () for group in groups]

    def extent(self, extra: Operand) -> Extent:
        if not extra.varies_with(self.rhs.width):
            return Extent.COLUMN
        return Extent.TILE if extra.varies_with(self.lhs.width) else Extent.ROW

    def strip_width(self, extra: Operand) -> int:
        """Columns to a strip of `extra` in a core's memory.

        A whole tile takes the width that the left operand's connection cuts rows into, so that it
        can come over that connection straight from where it lies.
        """
        if self.extent(extra) is Extent.TILE and self.lhs.k_contiguous:
            return self.mac.k * self.lhs.operand.element_bytes // extra.element_bytes
        return self.mac.n


def match_product(function: func.FuncOp) -> Product | None:
    """None for a function that is some other kind of kernel, or none at all."""
    if function.is_declaration or function.sym_visibility == StringAttr("private"):
        return None
    generics = [op for op in function.body.ops if isinstance(op, GenericOp)]
    if len(generics) != 2:
        return None
    contraction, tail = generics
    if len(contraction.inputs) != 2 or list(contraction.outputs) != list(tail.inputs[:1]):
        return None

    left, right, sums = _operands(contraction)
    in_tail, *others = _operands(tail)
    if sorted(in_tail.loops) != list(range(tail.get_num_loops())):
        raise OpError(tail, "the tail must visit each sum once")
    renamed = dict(zip(in_tail.loops, sums.loops, strict=True))
    others = [Operand(o.value, tuple(renamed[loop] for loop in o.loops)) for o in others]
    _check_operands(contraction, [left, right, *others])
    check_form(function, contraction, tail)

    depth = tuple(loop for loop in left.loops if loop not in sums.loops)
    if set(depth) != set(right.loops) - set(sums.loops):
        raise OpError(contraction, "a product sums only over loops that both operands have")
    if set(sums.loops) - {*left.loops, *right.loops}:
        raise OpError(contraction, "each loop of a product's result comes from an operand")
    batch = tuple(loop for loop in sums.loops if loop in left.loops and loop in right.loops)
    lhs, rhs = (
        _factor(operand, argument, batch, depth)
        for operand, argument in zip((left, right), contraction.body.block.args, strict=False)
    )
    extras, results = others[: len(tail.inputs) - 1], others[len(tail.inputs) - 1 :]
    # Results leave the cores in rows, so make N the contiguous dimension: (A B)^T = B^T A^T.
    if results[0].contiguous_loop in lhs.width:
        lhs, rhs = rhs, lhs
    sum_type = type_of(sums.value).element_type
    return Product(function, lhs, rhs, batch, depth, sum_type, tail, extras, results)


def _operands(generic: GenericOp) -> list[Operand]:
    operands = []
    for value, indexing in zip(generic.operands, generic.indexing_maps, strict=True):
        indices = indexing.data.results
        loops = tuple(index.position for index in indices if isinstance(index, AffineDimExpr))
        if len(set(loops)) != len(indices):
            raise OpError(generic, "each axis of an operand must have a loop of its own")
        operands.append(Operand(value, loops))
    return operands


def _check_operands(contraction: Operation, operands: Sequence[Operand]) -> None:
    if not all(isinstance(operand.value, BlockArgument) for operand in operands):
        raise OpError(contraction, "a kernel's operands and results must be its arguments")
    for operand in operands:
        if not isinstance(operand.type.element_type, FixedBitwidthType):
            raise OpError(contraction, f"the elements of {operand.type} have no fixed size")
    left, right = (str(operand.type.element_type) for operand in operands[:2])
    if left != right or left not in target_of(contraction).mac_shapes:
        raise OpError(contraction, f"the cores do not multiply {left} by {right}")


def _factor(operand: Operand, argument: BlockArgument, batch: Loops, depth: Loops) -> Factor:
    width = tuple(loop for loop in operand.loops if loop not in batch + depth)
    is_unsigned = any(isinstance(use.operation, arith.ExtUIOp) for use in argument.uses)
    return Factor(operand, width, operand.contiguous_loop not in width, is_unsigned)
