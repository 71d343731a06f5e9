"""Warns of a model whose types keep it off the NPU."""

import warnings

from amdaie_flow.runtime.program import Program

_FLAG = "--precision fast"


def warn_if_idle(program: Program) -> None:
    """The text is always the same, so Python shows it once, however many graphs a model has."""
    rows = program.report["dispatches"]
    is_idle = not any(row["placement"] == "npu" for row in rows)
    if is_idle and any(_FLAG in (row["reason"] or "") for row in rows):
        warnings.warn(
            "this model's matmuls are in f32 or f16, so the NPU is idle; convert it with "
            "model.to(torch.bfloat16), or set the option precision='fast' (--precision fast)",
            stacklevel=1,
        )
