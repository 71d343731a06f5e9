"""What the module's target attribute asks of the plans."""

import re
from collections.abc import Collection

from xdsl.dialects.builtin import IntegerAttr, StringAttr
from xdsl.ir import Operation

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.hal import target_config, target_of

CONFIGURATION = "amdaie.configuration"
"""On a kernel: kernels with the same name here were planned to share one configuration."""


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


def plan_overrides(op: Operation, names: Collection[str]) -> dict[str, int]:
    """The numbers in a `plan` such as "m=64 k=32"."""
    text = target_config(op).get("plan")
    overrides = {}
    for item in text.data.replace(",", " ").split() if isinstance(text, StringAttr) else ():
        if not (match := re.fullmatch(r"(\w+)=(\d{1,6})", item)) or match[1] not in names:
            raise OpError(op, f"'{item}' in the plan is not NAME=NUMBER for {', '.join(names)}")
        overrides[match[1]] = int(match[2])
    return overrides
