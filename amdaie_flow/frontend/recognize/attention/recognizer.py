"""Gives each attention to the NPU as one kernel, or else a reason."""

from amdaie_flow.frontend.partition import building, cpu
from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.recognize.attention.kernel import attention_kernel
from amdaie_flow.frontend.recognize.attention.recognition import Attention, read_attention
from amdaie_flow.frontend.recognize.matmul.normal_form import macs_of, normalize


def recognize(placement: Placement) -> None:
    # Fusing leaves the ops in place, unused. Matmuls that are not fused are replaced at once, but
    # the walk has passed both by then.
    for op in placement.ops():
        if (attention := read_attention(op)) is not None:
            try:
                placement.launch(attention_kernel(attention, placement.options))
            except Refusal as refusal:
                _keep_apart(placement, attention, str(refusal))
    placement.drop_unused()


def _keep_apart(placement: Placement, attention: Attention, reason: str) -> None:
    """Its row of the report counts those of its two matmuls that stay on the CPU."""
    # Both matmuls may be replaced, so a constant keeps the place of the row.
    with building.before(attention.second.op.op):
        anchor = building.number(0).owner.operation
    macs = []
    for half in (attention.first, attention.second):
        try:
            normalize(half, placement.options)
        except Refusal:
            macs.append(macs_of(half.op))
            cpu.mark_noted(half.op.op)
    placement.explain(anchor, "attention", reason, macs)
