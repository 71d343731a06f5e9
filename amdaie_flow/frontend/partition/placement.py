"""Decides where each op runs, and replaces those for the NPU by calls."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

from iree.compiler import ir

from amdaie_flow.frontend.error_functions import expand_erfc
from amdaie_flow.frontend.paged_signature import FUNCTION
from amdaie_flow.frontend.partition import building, cpu, preparation, products, sums
from amdaie_flow.frontend.partition.attention.expansion import expand
from amdaie_flow.frontend.partition.attention.kernel import attention_kernel
from amdaie_flow.frontend.partition.attention.recognition import Attention, read_attention
from amdaie_flow.frontend.partition.calls import Calls, plain_name
from amdaie_flow.frontend.partition.matmul import matmul_kernel
from amdaie_flow.frontend.partition.paged import is_paged_call, paged_kernel
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.extent import Extent
from amdaie_flow.frontend.reading.structured import Structured, ops_in
from amdaie_flow.options import Options
from amdaie_flow.runtime.dispatch import Kind
from amdaie_passes.errors import Error

RunPasses = Callable[[str], None]

SIMPLIFY = (
    "inline, util.func(iree-global-opt-quantized-matmul-to-matmul, convert-elementwise-to-linalg, "
    "resolve-shaped-type-result-dims, canonicalize, cse)"
)
_DROP_UNUSED = "util.func(resolve-shaped-type-result-dims, cse)"
# For attention inside other ops. IREE's own is silently wrong for heads wider than 128.
_DECOMPOSE_ATTENTION = (
    "util.func(iree-linalg-ext-convert-attention-to-online-attention, "
    "iree-linalg-ext-decompose-attention)"
)
_HOST_CONTROL_FLOW = ("scf.for", "scf.while", "scf.if", "scf.index_switch", "scf.execute_region")


def place(
    module: ir.Operation, calls: Calls, run_passes: RunPasses, options: Options, *, use_npu: bool
) -> None:
    for _, op in list(host_ops(module)):
        preparation.inline_dispatch_region(op)
    for function, op in [each for each in host_ops(module) if is_paged_call(each[1])]:
        if not use_npu:
            raise Error(
                f"@{FUNCTION} runs only on the NPU, so there is no CPU version of the model"
            )
        calls.launch(function, paged_kernel(op))
    for _, op in list(host_ops(module)):
        expand(op)
    for _, op in list(host_ops(module)):
        if (structured := Structured.of(op)) is not None:
            preparation.detach_outputs(structured)
            if not sums.drop_if_empty(structured):
                sums.separate_sums(structured)
    placer = _Placer(calls, options, use_npu)
    # Fusing leaves the ops in place, unused. Products that are not fused are replaced at once.
    attentions = [(name, op) for name, op in host_ops(module) if use_npu and read_attention(op)]
    for function, op in attentions:
        if (attention := read_attention(op)) is not None:
            placer.place_attention(function, attention)
    run_passes(_DROP_UNUSED)
    for function, op in list(host_ops(module)):
        if (total := Sum.of(op)) is not None and not _is_kernel(op) and not cpu.is_noted(op):
            placer.place_sum(function, total)
    run_passes("util.func(cse)")
    for function, op in [each for each in host_ops(module) if _is_kernel(each[1])]:
        calls.launch(function, matmul_kernel(op, _is_kernel, options))
    expand_erfc(module)
    run_passes(_DECOMPOSE_ATTENTION)


class _Placer:
    """Gives each product to the NPU, or else a reason and a wide accumulator."""

    def __init__(self, calls: Calls, options: Options, use_npu: bool) -> None:
        self._calls, self._options, self._use_npu = calls, options, use_npu
        self._numbers = count()

    def place_attention(self, function: str, attention: Attention) -> None:
        """If it cannot be one kernel, its row counts the products that stay on the CPU too."""
        try:
            self._calls.launch(function, attention_kernel(attention, self._options))
        except products.Refusal as refusal:
            macs = []
            # Both products are about to be replaced, so a constant keeps the place of the row.
            with building.before(attention.second.op.op):
                anchor = building.number(0).owner
            for half in (attention.first, attention.second):
                try:
                    self._mark(half)
                except products.Refusal:
                    macs.append(products.macs_of(half.op))
                    cpu.mark_noted(sums.accumulate_in_f32(half))
            with building.before(anchor):
                self._note(function, "attention", str(refusal), macs)

    def place_sum(self, function: str, total: Sum) -> None:
        if total.multiplication is None:
            sums.accumulate_in_f32(total)
            return
        try:
            self._mark(total)
        except products.Refusal as refusal:
            kind: Kind = "matmul" if total.op.is_projected else "other"
            with building.before(total.op.op):
                self._note(function, kind, str(refusal), [products.macs_of(total.op)])
            cpu.mark_noted(sums.accumulate_in_f32(total))

    def _mark(self, total: Sum) -> None:
        if not self._use_npu:
            raise products.Refusal("the module was compiled for the CPU alone")
        products.normalize_product(total, self._options)

    def _note(self, function: str, kind: Kind, reason: str, macs: Sequence[Extent]) -> None:
        label = "window" if kind == "other" else kind
        name = f"{plain_name(function)}_cpu_{label}_{next(self._numbers)}"
        self._calls.note(name, kind, reason, macs)


def _is_kernel(op: ir.Operation) -> bool:
    return products.MARK in op.attributes


def host_ops(module: ir.Operation) -> Iterator[tuple[str, ir.Operation]]:
    """The ops in whose place the host could make a call, each with the name of its function."""

    def inside(op: ir.Operation) -> Iterator[ir.Operation]:
        for block in (block for region in op.regions for block in region.blocks):
            for child in ops_in(block):
                yield from inside(child) if child.name in _HOST_CONTROL_FLOW else [child]

    for function in ops_in(module.regions[0].blocks[0]):
        if function.name == "util.func":
            yield from ((function.attributes["sym_name"].value, op) for op in inside(function))
