"""Collects the host IR of one translated function, with the helpers that it calls."""

import re
from collections.abc import Callable, Sequence

from amdaie_flow.emulator.core.ir.program import Operand
from amdaie_flow.emulator.core.ir.types import on_host, type_of
from amdaie_flow.emulator.core.jit.helpers import Helper, plain_helper
from amdaie_flow.emulator.core.models.lanes import Lanes


def host_value(operand: Operand) -> str:
    if operand.value[0] == "@":
        return f"%global{operand.value[1:]}"
    if operand.is_local:
        return operand.value
    if operand.type[0] == "{":
        return on_host(operand.value)
    # Undefined lanes hold all ones, as in the models, so that relying on them shows.
    element = type_of(operand.type).element
    ones = "0xFFFFFFFFE0000000" if element in ("float", "double") else "-1"
    if operand.value in ("poison", "undef") and operand.type[0] == "<":
        return f"splat ({on_host(element)} {ones})"
    return on_host(re.sub("poison|undef", ones, operand.value).replace("null", "0"))


def typed(operand: Operand) -> str:
    return f"{on_host(operand.type)} {host_value(operand)}"


def i32(value: int | str) -> Operand:
    return Operand("i32", str(value))


class Writer:
    def __init__(self, hardware_floats: bool) -> None:
        self.hardware_floats = hardware_floats
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self._helpers: dict[Helper, str] = {}

    def emit(self, text: str, result: str = "") -> str:
        result = result or f"%h{len(self.lines)}"
        self.lines.append(f"{result} = {text}")
        return result

    def call(self, helper: Helper, operands: Sequence[Operand], result: str = "") -> str:
        name = self._helpers.setdefault(helper, f"@helper{len(self._helpers)}")
        self.declarations |= helper.declarations
        return self.call_named(
            helper.result_type, name, ["ptr %core", *map(typed, operands)], result
        )

    def call_named(
        self, result_type: str, callee: str, arguments: Sequence[str], result: str
    ) -> str:
        text = f"call {result_type} {callee}({', '.join(arguments)})"
        if result_type != "void":
            return self.emit(text, result)
        self.lines.append(text)
        return ""

    def run(self, write: Callable[..., Lanes | None], *operands: Operand, result: str = "") -> str:
        """Call the helper that `write` describes."""
        types = tuple(on_host(operand.type) for operand in operands)
        return self.call(plain_helper(write, types, self.hardware_floats), operands, result)

    def module(self) -> str:
        helpers = (
            f"define internal {helper.result_type} {name}{helper.text}"
            for helper, name in self._helpers.items()
        )
        pause = "declare void @pause(ptr nocapture, i32) nounwind"
        return "\n".join([pause, *sorted(self.declarations), *self.lines, *helpers])
