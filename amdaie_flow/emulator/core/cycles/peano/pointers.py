"""What Peano can tell about a function's pointers."""

from functools import cache

from amdaie_flow.emulator.core.ir.program import Function

_STEPS = ("getelementptr", "addrspacecast", "bitcast", "freeze")


class Pointers:
    def __init__(self, function: Function) -> None:
        self.function = function
        self._origins = cache(self._find_origins)

    def object_of(self, pointer: str) -> str:
        """LLVM's underlying object, for which it looks through steps but not through phis."""
        while (step := self.function.definitions.get(pointer)) and step.opcode in _STEPS:
            pointer = step.operands[0].value
        return pointer

    def may_alias(self, first: str, second: str) -> bool:
        """The arguments are results of `object_of`."""
        return any(
            a == b or not self._are_apart(a, b)
            for a in self._origins(first)
            for b in self._origins(second)
        )

    def _are_apart(self, first: str, second: str) -> bool:
        return (first[0] == second[0] == "@") or self._is_private(first) or self._is_private(second)

    def _is_private(self, origin: str) -> bool:
        source = self.function.definitions.get(origin)
        return source.opcode == "alloca" if source else origin in self.function.noalias

    def _find_origins(self, pointer: str) -> set[str]:
        origins, seen, pending = set(), set(), [pointer]
        while pending:
            if (each := self.object_of(pending.pop())) in seen:
                continue
            seen.add(each)
            source = self.function.definitions.get(each)
            if source and source.opcode in ("phi", "select"):
                pending += [choice.value for choice in source.operands[source.opcode == "select" :]]
            else:
                origins.add(each)
        return origins
