"""Read what the module's target attribute asks of the plans."""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from enum import Enum

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from amdaie_passes.diagnostics import OpError, describe, remark
from amdaie_passes.dialects.hal import target_config, target_of

CONFIGURATION = "amdaie.configuration"
"""Kernels with the same name in this attribute were planned to share one configuration."""

COLUMNS = "amdaie.columns"
"""A kernel with this keeps to the columns from its first number up to its second."""

CALLS = "amdaie.calls"
"""On the module, this lists for each function of the model the kernels that it launches."""

CONNECTIONS = "amdaie.connections"
"""On a kernel, this names the strategy that was planned and, after stage `connect`, taken."""

APART = "amdaie.apart"
"""This says why a kernel of decode does not share the configuration of the others."""


class ReuseStrategy(Enum):
    """A core gets more inputs than it has channels by one of these."""

    COMBINE = "combine"
    PACKET = "packet"
    REPROGRAM = "reprogram"

    def attach_to(self, kernel: Operation) -> None:
        kernel.attributes[CONNECTIONS] = StringAttr(self.value)


class ConnectionsWarning(UserWarning):
    """The strategy that was asked for cannot apply, or is a risk on this target."""


def asked_strategy(op: Operation) -> ReuseStrategy | None:
    """Return None for `auto`."""
    name = target_config(op).get("connections", StringAttr("auto"))
    return None if name == StringAttr("auto") else _strategy_named(op, name)


def strategy_of(kernel: func.FuncOp) -> ReuseStrategy:
    if (name := kernel.attributes.get(CONNECTIONS)) is not None:
        return _strategy_named(kernel, name)
    return asked_strategy(kernel) or ReuseStrategy.COMBINE


def _strategy_named(op: Operation, name: Attribute) -> ReuseStrategy:
    for strategy in ReuseStrategy:
        if name == StringAttr(strategy.value):
            return strategy
    known = ", ".join(strategy.value for strategy in ReuseStrategy)
    raise OpError(op, f"connections are {known} or auto, not {name}")


def fall_back(kernel: func.FuncOp, strategy: ReuseStrategy, reason: str) -> None:
    """Leave `kernel` to `combine`, and tell whoever asked for `strategy`."""
    message = f"{kernel.sym_name.data} uses combine instead of {strategy.value}: {reason}"
    (warn if asked_strategy(kernel) is strategy else remark)(kernel, message)
    ReuseStrategy.COMBINE.attach_to(kernel)


def keep_apart(kernel: func.FuncOp, reason: str) -> None:
    remark(kernel, f"{kernel.sym_name.data} needs another configuration: {reason}")
    kernel.attributes[APART] = StringAttr(reason)


def warn(op: Operation, message: str) -> None:
    warnings.warn(describe(op, "warning", message), ConnectionsWarning, 1)


def array_of(op: Operation) -> tuple[int, int]:
    """Return the rows and columns of cores that may be used."""
    target, config = target_of(op), target_config(op)
    rows, columns = (
        count.value.data if isinstance(count := config.get(key), IntegerAttr) else whole
        for key, whole in (("num_rows", target.core_rows), ("num_cols", target.columns))
    )
    if not (1 <= rows <= target.core_rows and 1 <= columns <= target.columns):
        raise OpError(op, f"{target.name} has no array of {rows}x{columns} cores")
    return rows, columns


def confine(kernel: Operation, columns: range) -> None:
    kernel.attributes[COLUMNS] = DenseArrayBase.from_list(i64, [columns.start, columns.stop])


def columns_of(kernel: Operation) -> range:
    whole, given = range(array_of(kernel)[1]), kernel.attributes.get(COLUMNS)
    match given.get_values() if isinstance(given, DenseArrayBase) else given:
        case None:
            return whole
        case (int(first), int(stop)) if 0 <= first < stop <= whole.stop:
            return range(first, stop)
    raise OpError(kernel, f"{COLUMNS} must be a range within the array's {whole.stop} columns")


def take_calls(module: Operation) -> list[list[str]]:
    calls = calls_of(module)
    module.attributes.pop(CALLS, None)
    return calls


def calls_of(module: Operation) -> list[list[str]]:
    calls = module.attributes.get(CALLS, ArrayAttr([]))
    if not isa(calls, ArrayAttr[ArrayAttr[SymbolRefAttr]]):
        raise OpError(module, f"{CALLS} must be lists of kernels, such as [[@first, @second]]")
    return [[name.string_value() for name in names] for names in calls]


def plan_overrides(
    op: Operation,
    scope: str,
    scopes: Sequence[str],
    names: Collection[str],
    former_names: Mapping[str, str],
) -> dict[str, int]:
    """Read one scope of a `plan` such as "m=64 attention.n=32". The first needs no prefix."""
    text = target_config(op).get("plan")
    overrides = {}
    for item in text.data.replace(",", " ").split() if isinstance(text, StringAttr) else ():
        if scope != next((each for each in scopes if item.startswith(f"{each}.")), scopes[0]):
            continue
        match = re.fullmatch(r"(\w+)=(\d{1,6})", item.removeprefix(f"{scope}."))
        if not match or (name := former_names.get(match[1], match[1])) not in names:
            raise OpError(op, f"'{item}' in the plan is not NAME=NUMBER for {', '.join(names)}")
        overrides[name] = int(match[2])
    return overrides
