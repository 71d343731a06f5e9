"""What the module's target attribute asks of the plans."""

import re
import warnings
from collections.abc import Collection
from enum import Enum

from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerAttr, StringAttr
from xdsl.ir import Attribute, Operation

from amdaie_passes.diagnostics import OpError, describe, remark
from amdaie_passes.dialects.hal import target_config, target_of

PAGED_SCOPE = "paged."
ATTENTION_SCOPE = "attention."

CONFIGURATION = "amdaie.configuration"
"""On a kernel: kernels with the same name here were planned to share one configuration."""

CONNECTIONS = "amdaie.connections"
"""On a kernel: the way that its plan was made for and, after stage `connect`, the way it took."""


class ReuseStrategy(Enum):
    """How a core gets more inputs than it has channels."""

    COMBINE = "combine"
    PACKET = "packet"
    REPROGRAM = "reprogram"

    def attach_to(self, kernel: Operation) -> None:
        kernel.attributes[CONNECTIONS] = StringAttr(self.value)


class ConnectionsWarning(UserWarning):
    """The way that was asked for cannot apply, or is a risk on this target."""


def asked_strategy(op: Operation) -> ReuseStrategy | None:
    """None for `auto`."""
    name = target_config(op).get("connections", StringAttr("auto"))
    return None if name == StringAttr("auto") else _way_named(op, name)


def strategy_of(kernel: func.FuncOp) -> ReuseStrategy:
    if (name := kernel.attributes.get(CONNECTIONS)) is not None:
        return _way_named(kernel, name)
    return asked_strategy(kernel) or ReuseStrategy.COMBINE


def _way_named(op: Operation, name: Attribute) -> ReuseStrategy:
    for way in ReuseStrategy:
        if name == StringAttr(way.value):
            return way
    raise OpError(
        op, f"connections are {', '.join(way.value for way in ReuseStrategy)} or auto, not {name}"
    )


def fall_back(kernel: func.FuncOp, way: ReuseStrategy, reason: str) -> None:
    """Leave `kernel` to `combine`, and tell whoever asked for `way`."""
    message = f"{kernel.sym_name.data} uses combine instead of {way.value}: {reason}"
    (warn if asked_strategy(kernel) is way else remark)(kernel, message)
    ReuseStrategy.COMBINE.attach_to(kernel)


def warn(op: Operation, message: str) -> None:
    warnings.warn(describe(op, "warning", message), ConnectionsWarning, 1)


def array_of(op: Operation) -> tuple[int, int]:
    """The rows and columns of cores that may be used."""
    target, config = target_of(op), target_config(op)
    rows, columns = (
        count.value.data if isinstance(count := config.get(key), IntegerAttr) else whole
        for key, whole in (("num_rows", target.core_rows), ("num_cols", target.columns))
    )
    if not (1 <= rows <= target.core_rows and 1 <= columns <= target.columns):
        raise OpError(op, f"{target.name} has no array of {rows}x{columns} cores")
    return rows, columns


def plan_overrides(op: Operation, names: Collection[str], scope: str = "") -> dict[str, int]:
    """The numbers in a `plan` such as "m=64 k=32 attention.stages=4" that are in `scope`."""
    text = target_config(op).get("plan")
    overrides = {}
    for item in text.data.replace(",", " ").split() if isinstance(text, StringAttr) else ():
        if scope != next(
            (each for each in (ATTENTION_SCOPE, PAGED_SCOPE) if item.startswith(each)), ""
        ):
            continue
        match = re.fullmatch(r"(\w+)=(\d{1,6})", item.removeprefix(scope))
        if not match or match[1] not in names:
            raise OpError(op, f"'{item}' in the plan is not NAME=NUMBER for {', '.join(names)}")
        overrides[match[1]] = int(match[2])
    return overrides
