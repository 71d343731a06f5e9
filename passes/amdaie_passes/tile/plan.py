"""A plan is a few numbers, which the planning pass leaves on a kernel for the distributing one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, i64
from xdsl.ir import Operation

from amdaie_passes.diagnostics import OpError

PLAN = "amdaie.plan"

PerPlan = Any
"""A number, or an array with a number for each candidate plan."""


def plain(numbers: PerPlan) -> PerPlan:
    """NumPy's functions answer a single plan with a scalar of their own, which IR does not take."""
    return numbers if np.ndim(numbers) else int(numbers)


def per_distinct(function: Callable[..., int], most: int, *numbers: PerPlan) -> PerPlan:
    """Call `function` once for each different set of numbers, which are cut off at `most`."""
    radices = [most + 1] * len(numbers)
    codes = np.ravel_multi_index(np.broadcast_arrays(*numbers), radices, mode="clip")
    distinct, which = np.unique(codes, return_inverse=True)
    sets = np.transpose(np.unravel_index(distinct, radices)).tolist()
    return np.array([function(*each) for each in sets], np.int64)[which]


@dataclass(frozen=True)
class Plan:
    """Each kind adds its own fields. During a search, a field is an array of all candidates."""

    former_names: ClassVar[Mapping[str, str]] = {}
    """Overrides and IR may still spell a field as an earlier release did."""

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))

    @classmethod
    def of(cls, op: Operation) -> Self:
        attribute = op.attributes.get(PLAN)
        entries = attribute.data if isinstance(attribute, DictionaryAttr) else {}
        numbers = {
            cls.former_names.get(name, name): entry.value.data
            for name, entry in entries.items()
            if isinstance(entry, IntegerAttr)
        }
        needed = [field.name for field in fields(cls) if field.default is MISSING]
        if not set(needed) <= set(numbers) <= set(cls.names()):
            raise OpError(op, f"needs an {PLAN} with {', '.join(needed)}; plan it first")
        return cls(**numbers)

    def attach_to(self, op: Operation) -> None:
        entries = {name: IntegerAttr(value, i64) for name, value in vars(self).items()}
        op.attributes[PLAN] = DictionaryAttr(entries)

    @classmethod
    def ones(cls) -> Self:
        """Return a single candidate for a search to vary, with 1 in every field."""
        return cls(**{name: np.ones(1, np.int64) for name in cls.names()})

    @property
    def count(self) -> int:
        return int(np.size(next(iter(vars(self).values()))))

    def varied(self, options: Sequence[Mapping[str, int]]) -> Self:
        """Combine each candidate with each of `options`, which all set the same fields."""
        values = {name: np.repeat(value, len(options)) for name, value in vars(self).items()}
        for name in options[0] if options else ():
            values[name] = np.tile([option[name] for option in options], self.count)
        return type(self)(**values)

    def where(self, which: PerPlan) -> Self:
        """Keep the candidates that a mask or an array of indices selects."""
        return type(self)(**{name: value[which] for name, value in vars(self).items()})

    def at(self, index: int) -> Self:
        return type(self)(**{name: int(value[index]) for name, value in vars(self).items()})
