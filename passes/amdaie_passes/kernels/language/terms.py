"""A term is an elementwise expression that nothing has computed yet, so that it can be fused."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, bf16, f32, i1, i8, i32
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from amdaie_passes.dialects import tl

APPROXIMATE = ("exp", "log", "tanh", "sqrt", "rsqrt")
_DTYPES: Mapping[Attribute, type] = {f32: np.float32, i32: np.int32}


@dataclass(eq=False)
class Slot:
    """A core holds this tile, this vector or, with no axes, this number."""

    element: Attribute
    axes: tl.Shape
    origin: Operation
    width: int | None = None
    """A step needs its strips this wide. Otherwise they are one vector wide."""

    def takes_width(self, width: int) -> bool:
        self.width = self.width or width
        return self.width == width


@dataclass(frozen=True)
class Read:
    slot: Slot
    places: tuple[int, ...]
    """The slot's axes are these of the value. They count from the last, as broadcasting does."""

    @property
    def element(self) -> Attribute:
        return self.slot.element


@dataclass(frozen=True)
class Constant:
    number: float
    element: Attribute


@dataclass(frozen=True, eq=False)
class Apply:
    function: str
    element: Attribute
    operands: tuple["Term", ...]


Term = Read | Constant | Apply


def apply(function: str, element: Attribute, *operands: Term) -> Term:
    numbers = [each.number for each in operands if isinstance(each, Constant)]
    if len(numbers) < len(operands) or element not in (f32, i32):
        return Apply(function, element, operands)
    with np.errstate(all="ignore"):
        arrays: list[object] = [
            np.array(n, _DTYPES[x.element]) for n, x in zip(numbers, operands, strict=True)
        ]
        result = np.asarray(tl.FUNCTIONS[function].evaluate(*arrays))
        return Constant(result.astype(_DTYPES[element]).item(), element)


def converted(term: Term, element: Attribute) -> Term:
    """Every conversion goes by way of f32 and i32."""
    if term.element == element:
        return term
    if term.element == i1:
        return converted(apply("where", i32, term, Constant(1, i32), Constant(0, i32)), element)
    if term.element in (bf16, i8):
        return converted(apply("convert", f32 if term.element == bf16 else i32, term), element)
    if element == i1:
        return apply("not_equal", i1, term, Constant(0, term.element))
    wide = f32 if element in (bf16, f32) else i32
    return apply("convert", element, term if element == wide else converted(term, wide))


def unconverted(term: Term) -> Term:
    while isinstance(term, Apply) and term.function == "convert":
        (term,) = term.operands
    return term


def walk(term: Term) -> Iterator[Term]:
    """Each term comes once, after its operands."""
    seen: set[Term] = set()

    def visit(term: Term) -> Iterator[Term]:
        if term not in seen:
            seen.add(term)
            for operand in term.operands if isinstance(term, Apply) else ():
                yield from visit(operand)
            yield term

    return visit(term)


def reads(term: Term) -> list[Read]:
    return [each for each in walk(term) if isinstance(each, Read)]


def rewritten(term: Term, rule: Callable[[Term], Term]) -> Term:
    """Apply `rule` to every term, the operands first."""

    @cache
    def visit(term: Term) -> Term:
        if isinstance(term, Apply):
            term = Apply(term.function, term.element, tuple(map(visit, term.operands)))
        return rule(term)

    return visit(term)


def moved(term: Term, places: Mapping[int, int]) -> Term:
    def move(each: Term) -> Term:
        if not isinstance(each, Read):
            return each
        return Read(each.slot, tuple(places.get(place, place) for place in each.places))

    return rewritten(term, move)


# From terms to the body of a `linalg.generic`.

_OPS: Mapping[str, Sequence[Callable[..., Operation]]] = {
    "add": (arith.AddfOp, arith.AddiOp),
    "subtract": (arith.SubfOp, arith.SubiOp),
    "multiply": (arith.MulfOp, arith.MuliOp),
    "divide": (arith.DivfOp,),
    "maximum": (arith.MaximumfOp, arith.MaxSIOp),
    "minimum": (arith.MinimumfOp, arith.MinSIOp),
    "negative": (arith.NegfOp,),
    "absolute": (math.AbsFOp, math.AbsIOp),
    "exp": (math.ExpOp,),
    "log": (math.LogOp,),
    "tanh": (math.TanhOp,),
    "sqrt": (math.SqrtOp,),
    "rsqrt": (math.RsqrtOp,),
    "logical_and": (arith.AndIOp,) * 2,
    "logical_or": (arith.OrIOp,) * 2,
    "where": (arith.SelectOp,) * 2,
}
_PREDICATES = {
    "less": ("olt", "slt"),
    "less_equal": ("ole", "sle"),
    "greater": ("ogt", "sgt"),
    "greater_equal": ("oge", "sge"),
    "equal": ("oeq", "eq"),
    "not_equal": ("une", "ne"),
}
_CONVERSIONS: Mapping[tuple[Attribute, Attribute], Callable[..., Operation]] = {
    (bf16, f32): arith.ExtFOp,
    (f32, bf16): arith.TruncFOp,
    (i32, f32): arith.SIToFPOp,
    (f32, i32): arith.FPToSIOp,
    (i8, i32): arith.ExtSIOp,
    (i32, i8): arith.TruncIOp,
}


def constant_op(number: float, element: Attribute) -> arith.ConstantOp:
    is_float = element == f32
    return arith.ConstantOp(FloatAttr(number, f32) if is_float else IntegerAttr(int(number), i32))


def scalar_body(term: Term, arguments: Sequence[Term], combiner: str | None = None) -> Block:
    """The body takes `arguments`, then the result, into which a `combiner` reduces the term."""
    block = Block(arg_types=[*(each.element for each in arguments), term.element])
    values: dict[Term, SSAValue] = dict(zip(arguments, block.args, strict=False))
    for each in walk(term):
        if isinstance(each, Constant):
            block.add_op(op := constant_op(each.number, each.element))
            values[each] = op.result
        elif isinstance(each, Apply):
            operands = [values[operand] for operand in each.operands]
            values[each] = _add(block, each.function, operands, each.element)
    result = values[term]
    if combiner is not None:
        result = _add(block, combiner, [block.args[-1], result], term.element)
    block.add_op(YieldOp(result))
    return block


def _add(block: Block, function: str, operands: Sequence[SSAValue], element: Attribute) -> SSAValue:
    is_integer = operands[-1].type != f32
    op: Operation
    if function == "convert":
        op = _CONVERSIONS[operands[0].type, element](operands[0], element)
    elif function in _PREDICATES:
        compare = arith.CmpiOp if is_integer else arith.CmpfOp
        op = compare(operands[0], operands[1], _PREDICATES[function][is_integer])
    elif function == "negative" and is_integer:
        block.add_op(zero := constant_op(0, i32))
        op = arith.SubiOp(zero, operands[0])
    else:
        op = _OPS[function][is_integer](*operands)
    block.add_op(op)
    return op.results[0]
