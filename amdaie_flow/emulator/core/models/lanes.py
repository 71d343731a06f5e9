"""Writes a model as host IR from NumPy-like expressions."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from amdaie_flow.emulator.core.ir.types import Type
from amdaie_flow.emulator.core.state import Pause, offset_of, trap_code

_I32 = Type(1, "i32")
COUNTER = Type(1, "i64")
_FLOATS = {"float": "f32", "double": "f64"}


class Body:
    """A function being written. Its first parameter is the core's `State`."""

    def __init__(self, hardware_floats: bool = False) -> None:
        self.hardware_floats = hardware_floats
        self.work = 0
        """About how many host instructions it takes."""
        self.lines: list[str] = []
        self.declarations: set[str] = set()

    def emit(self, type_: Type, text: str) -> Lanes:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.work += type_.bits // 512
        return Lanes(self, type_, name)

    def constant(self, type_: Type, value: float) -> Lanes:
        text = f"0x{struct.pack('>d', value).hex()}" if type_.element in _FLOATS else str(value)
        return Lanes(self, type_, text if type_.lanes == 1 else f"splat ({type_.element} {text})")

    def i32(self, value: int) -> Lanes:
        return self.constant(_I32, value)

    def undefined(self, type_: Type) -> Lanes:
        """All ones, a NaN in every float format, so that relying on it shows."""
        return self.constant(Type(type_.lanes, f"i{type_.lane_bits}"), -1).view(type_.element)

    def field(self, name: str) -> str:
        """The host address of a field of the state."""
        return self.emit(Type(1, "ptr"), f"getelementptr i8, ptr %core, i32 {offset_of(name)}").name

    def get(self, name: str, type_: Type = _I32) -> Lanes:
        return self.emit(type_, f"load {type_}, ptr {self.field(name)}, align 4")

    def get_item(self, name: str, element: str, index: Lanes) -> Lanes:
        item = self.emit(
            Type(1, "ptr"), f"getelementptr {element}, ptr {self.field(name)}, {index}"
        )
        return self.emit(Type(1, element), f"load {element}, {item}")

    def set(self, name: str, value: Lanes) -> None:
        self.lines.append(f"store {value}, ptr {self.field(name)}, align 4")

    def count(self, name: str, amount: Lanes | int) -> None:
        self.set(name, self.get(name, COUNTER) + amount)

    def pause(self, reason: int, *values: Lanes) -> None:
        for name, value in zip(("first", "second"), values, strict=False):
            self.set(name, value)
        self.lines.append(f"call void @pause(ptr %core, i32 {reason})")

    def pause_if(self, condition: Lanes, reason: Pause) -> None:
        with self.leaving_if(condition) as after:
            self.pause(reason)
            self.lines.append(f"br label %{after}")

    def trap(self, message: str, *values: Lanes) -> None:
        """Fault with `message`, a format for up to two i32 `values`."""
        self.set("trap", self.i32(trap_code(message)))
        self.pause(Pause.TRAP, *values)
        self.lines.append("unreachable")

    def trap_if(self, condition: Lanes, message: str, *values: Lanes) -> None:
        with self.leaving_if(condition):
            self.trap(message, *values)

    @contextmanager
    def leaving_if(self, condition: Lanes) -> Iterator[str]:
        """What is written inside must end its block. Gives the label of what follows."""
        taken, after = f"taken{len(self.lines)}", f"after{len(self.lines)}"
        self.lines += [f"br {condition}, label %{taken}, label %{after}", f"{taken}:"]
        yield after
        self.lines.append(f"{after}:")


@dataclass(frozen=True, eq=False)
class Lanes:
    """A scalar or a vector. Scalars broadcast. Integers wrap, and count as signed."""

    body: Body
    type: Type
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __len__(self) -> int:
        return self.type.lanes

    def like(self, other: Lanes | float) -> Lanes:
        """`other` in this value's type."""
        if not isinstance(other, Lanes):
            return self.body.constant(self.type, other)
        other = other.to(self.type.element)
        return other if len(other) == len(self) else other.take([0] * len(self))

    def view(self, element: str) -> Lanes:
        """The same bits in other lanes."""
        type_ = Type(self.type.bits // Type(1, element).bits, element)
        return self if type_ == self.type else self.body.emit(type_, f"bitcast {self} to {type_}")

    def to(self, element: str, signed: bool | Lanes = True) -> Lanes:
        """Convert each lane. `signed` may be an i32 flag."""
        type_ = Type(len(self), element)
        if isinstance(signed, Lanes):
            return signed.ne(0).choose(self.to(element), self.to(element, signed=False))
        if type_ == self.type:
            return self
        widens = type_.bits > self.type.bits
        if self.type.element in _FLOATS:
            opcode = "fptosi" if element not in _FLOATS else "fpext" if widens else "fptrunc"
        elif element in _FLOATS:
            opcode = "sitofp"
        else:
            opcode = "trunc" if not widens else "sext" if signed else "zext"
        return self.body.emit(type_, f"{opcode} {self} to {type_}")

    def take(self, indices: Iterable[int], following: Lanes | None = None) -> Lanes:
        """Lanes of this value, and past its end of `following`."""
        source, lanes = str(self), list(indices)
        if len(self) == 1:
            vector = f"<1 x {self.type}>"
            source = f"{vector} {self.body.emit(self.type, f'bitcast {self} to {vector}').name}"
        type_ = Type(len(lanes), self.type.element)
        if len(lanes) == 1:
            return self.body.emit(type_, f"extractelement {source}, i32 {lanes[0]}")
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        second = source if following is None else following
        return self.body.emit(
            type_, f"shufflevector {source}, {second}, <{len(lanes)} x i32> <{mask}>"
        )

    def at(self, index: Lanes) -> Lanes:
        return self.body.emit(Type(1, self.type.element), f"extractelement {self}, {index}")

    def split(self, count: int) -> list[Lanes]:
        size = len(self) // count
        return [self.take(range(start, start + size)) for start in range(0, len(self), size)]

    def choose(self, if_set: Lanes, if_clear: Lanes | float) -> Lanes:
        """This i1 value is the condition."""
        return self.body.emit(if_set.type, f"select {self}, {if_set}, {if_set.like(if_clear)}")

    def apply(self, intrinsic: str, *others: Lanes | float) -> Lanes:
        """One of LLVM's own, whose operands and result have one type."""
        element = _FLOATS.get(self.type.element, self.type.element)
        name = f"@llvm.{intrinsic}.{f'v{len(self)}' if len(self) > 1 else ''}{element}"
        operands = [self, *map(self.like, others)]
        types = ", ".join([str(self.type)] * len(operands))
        self.body.declarations.add(f"declare {self.type} {name}({types})")
        return self.body.emit(
            self.type, f"call {self.type} {name}({', '.join(map(str, operands))})"
        )

    def _binary(self, opcode: str, other: Lanes | float) -> Lanes:
        prefix = "f" if self.type.element in _FLOATS else ""
        return self.body.emit(self.type, f"{prefix}{opcode} {self}, {self.like(other).name}")

    def _compare(self, integers: str, floats: str, other: Lanes | float) -> Lanes:
        test = f"fcmp {floats}" if self.type.element in _FLOATS else f"icmp {integers}"
        return self.body.emit(Type(len(self), "i1"), f"{test} {self}, {self.like(other).name}")

    def __add__(self, other: Lanes | float) -> Lanes:
        return self._binary("add", other)

    def __sub__(self, other: Lanes | float) -> Lanes:
        return self._binary("sub", other)

    def __mul__(self, other: Lanes | float) -> Lanes:
        return self._binary("mul", other)

    def __truediv__(self, other: Lanes | float) -> Lanes:
        return self._binary("div", other)

    def __and__(self, other: Lanes | int) -> Lanes:
        return self._binary("and", other)

    def __or__(self, other: Lanes | int) -> Lanes:
        return self._binary("or", other)

    def __xor__(self, other: Lanes | int) -> Lanes:
        return self._binary("xor", other)

    def __lshift__(self, other: Lanes | int) -> Lanes:
        return self._binary("shl", other)

    def __rshift__(self, other: Lanes | int) -> Lanes:
        return self._binary("ashr", other)

    def __invert__(self) -> Lanes:
        return self ^ -1

    def __neg__(self) -> Lanes:
        return self * -1

    def __lt__(self, other: Lanes | float) -> Lanes:
        return self._compare("slt", "olt", other)

    def __gt__(self, other: Lanes | float) -> Lanes:
        return self._compare("sgt", "ogt", other)

    def above(self, other: Lanes | int) -> Lanes:
        """Greater, as unsigned integers."""
        return self._compare("ugt", "ugt", other)

    def eq(self, other: Lanes | float) -> Lanes:
        return self._compare("eq", "oeq", other)

    def ne(self, other: Lanes | float) -> Lanes:
        return self._compare("ne", "une", other)


def join(parts: Sequence[Lanes]) -> Lanes:
    """A power of two of equal vectors, end to end."""
    if len(parts) == 1:
        return parts[0]
    low, high = join(parts[: len(parts) // 2]), join(parts[len(parts) // 2 :])
    return low.take(range(2 * len(low)), high)
