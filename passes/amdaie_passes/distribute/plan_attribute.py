"""A plan is a few numbers, which the planning pass leaves on a kernel for the distributing one."""

from dataclasses import dataclass, fields
from typing import Self

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, i64
from xdsl.ir import Operation

from amdaie_passes.diagnostics import OpError

PLAN = "amdaie.plan"


@dataclass(frozen=True)
class PlanAttribute:
    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))

    @classmethod
    def of(cls, op: Operation) -> Self:
        attribute = op.attributes.get(PLAN)
        entries = attribute.data if isinstance(attribute, DictionaryAttr) else {}
        numbers = {name: e.value.data for name, e in entries.items() if isinstance(e, IntegerAttr)}
        if set(numbers) != set(cls.names()):
            raise OpError(op, f"needs an {PLAN} with {', '.join(cls.names())}; plan it first")
        return cls(**numbers)

    def attach_to(self, op: Operation) -> None:
        entries = {name: IntegerAttr(getattr(self, name), i64) for name in self.names()}
        op.attributes[PLAN] = DictionaryAttr(entries)
