"""Gives each contraction to the NPU, or else a reason."""

from amdaie_flow.frontend.partition import cpu
from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.recognize.matmul.kernel import matmul_kernel
from amdaie_flow.frontend.recognize.matmul.normal_form import is_matmul, macs_of, normalize


def normalize_all(placement: Placement) -> None:
    for op in placement.ops():
        total = Sum.of(op)
        if total is None or total.multiplication is None or is_matmul(op) or cpu.is_noted(op):
            continue
        try:
            normalize(total, placement.options)
        except Refusal as refusal:
            placement.keep_on_cpu([op], "matmul", str(refusal), [macs_of(total.op)])
    placement.run_passes("util.func(cse)")


def recognize(placement: Placement) -> None:
    for op in list(filter(is_matmul, placement.ops())):
        placement.launch(matmul_kernel(op, placement.options))
