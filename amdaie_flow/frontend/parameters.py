"""Has IREE bake weight archives into the host module."""

import sys
from collections.abc import Sequence
from pathlib import Path

from iree.compiler import ir

from amdaie_flow.frontend.reading.structured import ops_in
from amdaie_flow.runtime.parameters import scoped_archives

_OLD_SPELLING, _NEW_SPELLING = "#stream.parameter.named", "#flow.parameter.named"


def import_flags(parameters: Sequence[str | Path]) -> list[str]:
    flags = [
        f"--iree-parameter-import={scope}={path}" if scope else f"--iree-parameter-import={path}"
        for scope, path in scoped_archives(parameters)
    ]
    return flags and [*flags, f"--iree-parameter-import-maximum-size={sys.maxsize}"]


def respell_parameters(module: ir.Operation) -> None:
    """Exporters write both spellings, and IREE imports only one."""
    for op in ops_in(module.regions[0].blocks[0]):
        if op.name != "util.global" or "initial_value" not in op.attributes:
            continue
        value = op.attributes["initial_value"]
        if not isinstance(value, ir.DenseElementsAttr) and str(value).startswith(_OLD_SPELLING):
            text = _NEW_SPELLING + str(value).removeprefix(_OLD_SPELLING)
            op.attributes["initial_value"] = ir.Attribute.parse(text)
