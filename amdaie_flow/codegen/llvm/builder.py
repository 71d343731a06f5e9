"""Builds one function, from the ops of the op table and no others.

Repeated pure ops in a block are emitted once, and `finish` drops what nothing uses, so callers
need not keep track of either.
"""

import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from llvmlite import ir

from amdaie_flow.codegen.llvm import op_table
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.op_table import NotInTableError, Shape
from amdaie_flow.codegen.llvm.routine import LoopHints, Routine, finish_routine, reachable
from amdaie_flow.codegen.llvm.types import (
    I8,
    I32,
    POINTER,
    VOID,
    Literal,
    Type,
    Value,
    bits_of,
    bytes_of,
    constant,
    element_of,
    is_vector,
    known_integer,
    lanes_of,
    poison,
    type_named,
    vector,
    vector_of_bits,
)
from amdaie_passes.target import Target

_WIDEST_FACTOR = 2**32  # Sums and products wrap, which keeps only powers of two.
_METADATA_PER_ROUTINE = 10_000
_FOLDS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_FACTORS: dict[str, Callable[[int, int], int]] = {
    "add": math.gcd,
    "sub": math.gcd,
    "mul": operator.mul,
}
_RIGHT_IDENTITIES = {"add": 0, "sub": 0, "mul": 1, "shl": 0, "lshr": 0, "ashr": 0}

LEAST_CODE = 4096
"""This size weight is the last resort. It also leaves out loops that exist only for speed."""


class Builder:
    """Wherever a method takes a value, a Python int stands for a constant."""

    def __init__(
        self,
        target: Target,
        name: str,
        parameters: Sequence[Type] = (),
        spare_stack: int = 0,
        size_weight: int = 1,
    ) -> None:
        self.target = target
        self.spare_stack = spare_stack
        """`scratch` may be asked for at most this much."""
        self.size_weight = size_weight
        """A byte of code counts this many times as much as usual, against the cycles it saves."""
        self._scratch: Address | None = None
        self.function = ir.Function(ir.Module(), ir.FunctionType(VOID, parameters), name)
        self._ir = ir.IRBuilder(self.function.append_basic_block("entry"))
        self._emitted: dict[Hashable, Value] = {}
        self._effects: list[Value] = []
        self._hints: dict[Value, LoopHints] = {}
        self._inner: list[Builder] = []
        self._factors: dict[int, int] = {}

    def finish(self, number: int = 0) -> Routine:
        """End the function. Routines of one program need different numbers."""
        return self._finish(itertools.count(number * _METADATA_PER_ROUTINE))

    def inner_function(self, parameters: Sequence[Type]) -> "Builder":
        """Start a function that only this one calls, and that is finished with it."""
        name = f"loop{len(self._inner)}.{self.function.name}"
        self._inner.append(Builder(self.target, name, parameters))
        return self._inner[-1]

    def live_instructions(self) -> list[Value]:
        """Return those of the current block that a store needs, in order."""
        live = reachable(list(self._effects))
        return [each for each in self.block.instructions if id(each) in live]

    # Values

    def binary(self, opcode: str, left: Value, right: Value | int) -> Value:
        right = _as_value(right, left.type)
        known_left, known_right = known_integer(left), known_integer(right)
        if known_right is not None and known_right == _RIGHT_IDENTITIES.get(opcode):
            return left
        if known_left is not None and known_right is not None and opcode in _FOLDS:
            return constant(left.type, _FOLDS[opcode](known_left, known_right))
        self._require(opcode, left.type)
        emit = getattr(self._ir, f"{opcode}_" if opcode in ("and", "or") else opcode)
        result = self._once(opcode, emit, left, right)
        if opcode in _FACTORS and left.type == I32:
            self.assume_multiple(result, _FACTORS[opcode](self.factor(left), self.factor(right)))
        elif opcode == "shl" and known_right is not None:
            self.assume_multiple(result, self.factor(left) << known_right % 32)
        return result

    def compare(self, predicate: str, left: Value, right: Value | int) -> Value:
        """`predicate` is LLVM's: eq, ne, slt, uge and so on."""
        self._require("icmp", left.type)
        symbol = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
        emit = self._ir.icmp_unsigned if predicate[0] == "u" else self._ir.icmp_signed
        return self._once(
            predicate, emit, symbol[predicate[-2:]], left, _as_value(right, left.type)
        )

    def select(self, condition: Value, if_true: Value | int, if_false: Value | int) -> Value:
        if_true = _as_value(if_true, I32)
        if_false = _as_value(if_false, if_true.type)
        if (known := known_integer(condition)) is not None:
            return if_true if known else if_false
        self._require("select", if_true.type)
        if is_vector(condition.type):
            raise NotInTableError("the op table has no select by a mask")
        result = self._once("select", self._ir.select, condition, if_true, if_false)
        self.assume_multiple(result, math.gcd(self.factor(if_true), self.factor(if_false)))
        return result

    def cast(self, opcode: str, value: Value, type: Type) -> Value:
        if value.type == type:
            return value
        self._require(opcode, value.type, type)
        return self._once(opcode, getattr(self._ir, opcode), value, type)

    def bitcast(self, value: Value, type: Type) -> Value:
        if bits_of(value.type) != bits_of(type):
            raise TypeError(f"cannot bit-cast {value.type} to {type}")
        if isinstance(value, Literal) and is_vector(type):
            if value.word == "poison" or _is_legal_constant(self.target.isa, type):
                return Literal(type, value.word)
            return self.zeros(type)
        if isinstance(value, ir.CastInstr) and value.opname == "bitcast":
            value = value.operands[0]
        return self.cast("bitcast", value, type)

    def zeros(self, type: Type) -> Value:
        """Return a vector of zeros, even of a type that can have no constant."""
        if _is_legal_constant(self.target.isa, type):
            return constant(type, 0)
        return self.cast("bitcast", constant(vector_of_bits(bits_of(type), I32), 0), type)

    def insert(self, value: Value, item: Value, lane: Value | int) -> Value:
        self._require("insertelement", value.type)
        return self._once("insert", self._ir.insert_element, value, item, _as_value(lane, I32))

    def extract(self, value: Value, lane: int) -> Value:
        self._require("extractelement", value.type)
        return self._once("extract", self._ir.extract_element, value, constant(I32, lane))

    def shuffle(self, first: Value, second: Value | None, mask: Sequence[int | None]) -> Value:
        """None stands for poison. `movement` has the shuffles that both ISAs can do."""
        element = element_of(first.type)
        self._require("shufflevector", first.type, vector(len(mask), element))
        if not op_table.is_cheap_shuffle(mask, bits_of(element)):
            raise NotInTableError(f"the op table has no shufflevector by {list(mask)}")
        second = poison(first.type) if second is None else second
        return self._once("shuffle", self._ir.shuffle_vector, first, second, _mask(tuple(mask)))

    def intrinsic(self, name: str, *arguments: Value | int) -> Value:
        """Call `llvm.<isa>.<name>`, bit-casting vectors to the types that it takes."""
        row = op_table.intrinsic_named(self.target.isa, name)
        callee = self._declare(f"llvm.{self.target.isa}.{name}", function_type(row.signature))
        values = [
            self.bitcast(argument, type) if is_vector(type) else _as_value(argument, type)
            for argument, type in zip(arguments, callee.ftype.args, strict=True)
        ]
        if row.has_effect:
            self._emitted.clear()  # It may have changed the rounding mode.
            return self._keep(self._ir.call(callee, values))
        return self._once(name, lambda *values: self._ir.call(callee, values), *values)

    def member(self, struct: Value, index: int) -> Value:
        """Return one result of an intrinsic that has several."""
        return self._once("member", self._ir.extract_value, struct, index)

    def copy(self, instruction: Value, operands: Sequence[Value]) -> Value:
        """Emit another function's pure instruction again, on these operands."""
        if instruction.opname == "call":
            return self.intrinsic(instruction.callee.name.split(".", 2)[2], *operands)
        if instruction.opname == "bitcast":
            return self.bitcast(operands[0], instruction.type)
        if instruction.opname == "extractvalue":
            return self.member(operands[0], instruction.indices[0])
        if instruction.opname == "shufflevector":
            return self._once("shuffle", self._ir.shuffle_vector, *operands)
        if isinstance(instruction, ir.CastInstr):
            return self.cast(instruction.opname, operands[0], instruction.type)
        if instruction.opname == "insertelement":
            return self.insert(*operands)
        if instruction.opname == "extractelement":
            return self._once("extract", self._ir.extract_element, *operands)
        return self.binary(instruction.opname, *operands)

    def call(self, name: str, arguments: Sequence[Value]) -> None:
        """Call another routine of the same program."""
        type = ir.FunctionType(VOID, [argument.type for argument in arguments])
        self._keep(self._ir.call(self._declare(name, type), arguments))

    def factor(self, value: Value) -> int:
        """Return a number that divides the integer `value`, for the sake of alignment."""
        known = known_integer(value)
        return abs(known) if known is not None else self._factors.get(id(value), 1)

    def assume_multiple(self, value: Value, factor: int) -> None:
        self._factors[id(value)] = math.gcd(factor, _WIDEST_FACTOR)

    # Memory

    def external(self, name: str, size: int, alignment: int) -> Address:
        """Return a buffer that the linker places."""
        module = self.function.module
        if name not in module.globals:
            variable = ir.GlobalVariable(module, ir.ArrayType(I8, size), name)
            variable.type, variable.align = POINTER, alignment
        return Address(module.globals[name], alignment)

    def on_stack(self, size: int, alignment: int) -> Address:
        with self.at_end_of(self.function.entry_basic_block):
            slot = self._ir.alloca(ir.ArrayType(I8, size))
        slot.type, slot.align = POINTER, alignment
        return Address(slot, alignment)

    def scratch(self, size: int) -> Address:
        """Return stack that every caller of this method shares."""
        self._scratch = self._scratch or self.on_stack(size, self.target.vector_alignment)
        slot = self._scratch.base
        slot.allocated_type = ir.ArrayType(I8, max(size, slot.allocated_type.count))
        return self._scratch

    def indexed(self, address: Address, index: Value | int, stride: int) -> Address:
        """Return the address `index * stride` bytes past `address`."""
        known = index if isinstance(index, int) else known_integer(index)
        if known is not None or stride == 0:
            return address + (known or 0) * stride
        offset = self.binary("mul", index, stride)
        alignment = math.gcd(address.base_alignment, self.factor(offset))
        base = self._past(address.base, offset)
        return Address(base, alignment, address.displacement)

    def pointer(self, address: Address) -> Value:
        if address.displacement == 0:
            return address.base
        return self._past(address.base, constant(I32, address.displacement))

    def address_bits(self, address: Address) -> Value:
        self._require("ptrtoint", I32)
        return self._once("ptrtoint", self._ir.ptrtoint, self.pointer(address), I32)

    def load(self, type: Type, address: Address, *, volatile: bool = False) -> Value:
        alignment = self._access_alignment("load", type, address)
        load = self._ir.load(self.pointer(address), align=alignment, typ=type)
        if volatile:
            load.flags.append("volatile")
            self._keep(load)
        return load

    def store(self, value: Value, address: Address) -> None:
        alignment = self._access_alignment("store", value.type, address)
        self._keep(self._ir.store(value, self.pointer(address), align=alignment))

    # Control flow. `loops` has counted loops.

    @property
    def block(self) -> ir.Block:
        return self._ir.block

    def new_block(self, name: str) -> ir.Block:
        """Return a block to branch to now and to `enter` later."""
        return ir.Block(self.function, name)

    def enter(self, block: ir.Block) -> None:
        self.function.blocks.append(block)
        self._ir.position_at_end(block)

    @contextmanager
    def at_end_of(self, block: ir.Block) -> Iterator[None]:
        """Emit into an earlier block, ahead of its branch."""
        with self._ir.goto_block(block):
            yield

    def jump(self, block: ir.Block) -> None:
        self._ir.branch(block)

    def branch(
        self,
        condition: Value,
        if_true: ir.Block,
        if_false: ir.Block,
        hints: LoopHints | None = None,
    ) -> None:
        """A loop's latch may carry `hints`."""
        branch = self._ir.cbranch(condition, if_true, if_false)
        if hints:
            self._hints[branch] = hints

    def phi(self, block: ir.Block, type: Type) -> Value:
        """Put a phi at the top of `block`. The caller adds the incoming values."""
        self._require("phi", type)
        phi = ir.PhiInstr(block, type, "")
        position = sum(isinstance(other, ir.PhiInstr) for other in block.instructions)
        block.instructions.insert(position, phi)
        if block is self.block:
            self._ir.position_at_end(block)
        return phi

    def _finish(self, numbers: Iterator[int]) -> Routine:
        self._ir.ret_void()
        inner = [builder._finish(numbers) for builder in self._inner]
        return finish_routine(
            self.target, self.function, self._effects, self._hints, inner, numbers
        )

    def _require(self, opcode: str, *types: Type) -> None:
        if not _is_legal(self.target.isa, opcode, types):
            listed = ", ".join(map(str, types))
            raise NotInTableError(f"the op table has no {opcode} of {listed} on {self.target.isa}")

    def _access_alignment(self, opcode: str, type: Type, address: Address) -> int:
        self._require(opcode, type)
        size = bytes_of(type)
        if address.alignment < op_table.least_alignment(size):
            raise NotInTableError(f"a {opcode} of {type} is aligned to only {address.alignment}")
        return min(address.alignment, size, self.target.vector_alignment)

    def _once(self, name: str, emit: Callable[..., Value], *operands: object) -> Value:
        identities = (
            id(operand) if isinstance(operand, ir.NamedValue) else str(operand)
            for operand in operands
        )
        key = (id(self.block), name, *identities)
        if key not in self._emitted:
            self._emitted[key] = emit(*operands)
        return self._emitted[key]

    def _keep(self, instruction: Value) -> Value:
        self._effects.append(instruction)
        return instruction

    def _past(self, pointer: Value, offset: Value) -> Value:
        def emit(pointer: Value, offset: Value) -> Value:
            return self._ir.gep(pointer, [offset], source_etype=I8)

        return self._once("getelementptr", emit, pointer, offset)

    def _declare(self, name: str, type: Type) -> Value:
        module = self.function.module
        return module.globals.get(name) or ir.Function(module, type, name)


@cache
def function_type(signature: str) -> Type:
    """Read the signature in a row of the op table."""
    parameters, results = (
        [type_named(name) for name in side.replace(",", " ").split()]
        for side in signature.split("->")
    )
    result = ir.LiteralStructType(results) if len(results) > 1 else (results or [VOID])[0]
    return ir.FunctionType(result, parameters)


@cache
def _is_legal(isa: str, opcode: str, types: tuple[Type, ...]) -> bool:
    shapes = (Shape(lanes_of(type), bits_of(element_of(type))) for type in types)
    return op_table.is_legal(isa, opcode, *shapes)


def _is_legal_constant(isa: str, type: Type) -> bool:
    return op_table.is_legal_constant(isa, Shape(lanes_of(type), bits_of(element_of(type))))


@cache
def _mask(lanes: tuple[int | None, ...]) -> Value:
    items = [poison(I32) if lane is None else constant(I32, lane) for lane in lanes]
    return ir.Constant(vector(len(lanes), I32), items)


def _as_value(value: Value | int, type: Type) -> Value:
    return constant(type, value) if isinstance(value, int) else value
