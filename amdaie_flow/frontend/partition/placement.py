"""Decides where each op runs, and replaces those for the NPU by calls."""

from collections.abc import Callable, Iterator
from itertools import count

from iree.compiler import ir

from amdaie_flow.frontend.partition import cpu, products, sums
from amdaie_flow.frontend.partition.calls import Calls, plain_name
from amdaie_flow.frontend.partition.matmul import matmul_kernel
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.structured import Structured, ops_in
from amdaie_flow.options import Options
from amdaie_flow.runtime.dispatch import Kind

RunPasses = Callable[[str], None]

SIMPLIFY = (
    "inline, util.func(iree-global-opt-quantized-matmul-to-matmul, convert-elementwise-to-linalg, "
    "resolve-shaped-type-result-dims, canonicalize, cse)"
)
# IREE's fused CPU attention is silently wrong for heads wider than 128.
_DECOMPOSE_ATTENTION = (
    "util.func(iree-linalg-ext-convert-attention-to-online-attention, "
    "iree-linalg-ext-decompose-attention)"
)
_HOST_CONTROL_FLOW = ("scf.for", "scf.while", "scf.if", "scf.index_switch", "scf.execute_region")


def place(
    module: ir.Operation, calls: Calls, run_passes: RunPasses, options: Options, *, use_npu: bool
) -> None:
    for _, op in list(_host_ops(module)):
        if (structured := Structured.of(op)) is not None and not sums.drop_if_empty(structured):
            sums.separate_sums(structured)
    _normalize(module, calls, options, use_npu)
    run_passes("util.func(cse)")
    for function, op in [each for each in _host_ops(module) if _is_kernel(each[1])]:
        calls.launch(function, matmul_kernel(op, _is_kernel))
    run_passes(_DECOMPOSE_ATTENTION)


def _normalize(module: ir.Operation, calls: Calls, options: Options, use_npu: bool) -> None:
    """Mark what will be a kernel. Give every other product its reason and a wide accumulator."""
    numbers = count()
    for function, op in list(_host_ops(module)):
        prefix = f"{plain_name(function)}_cpu"
        if op.name == cpu.ATTENTION:
            reason = "fused attention is not mapped to the NPU; export it as products and a softmax"
            name = f"{prefix}_attention_{next(numbers)}"
            cpu.note_op(calls, name, op, "attention", reason, cpu.attention_macs(op))
        elif op.name == "linalg.softmax":
            sums.softmax_in_f32(op)
        elif (total := Sum.of(op)) is None:
            continue
        elif total.multiplication is None:
            sums.accumulate_in_f32(total)
        else:
            try:
                if not use_npu:
                    raise products.Refusal("the module was compiled for the CPU alone")
                products.normalize_product(total, options)
            except products.Refusal as refusal:
                kind, macs = _kind_of(total.op), [products.macs_of(total.op)]
                name = f"{prefix}_{'matmul' if kind == 'matmul' else 'window'}_{next(numbers)}"
                cpu.note_op(calls, name, sums.accumulate_in_f32(total), kind, str(refusal), macs)


def _kind_of(op: Structured) -> Kind:
    return "matmul" if op.is_projected else "other"


def _is_kernel(op: ir.Operation) -> bool:
    return products.MARK in op.attributes


def _host_ops(module: ir.Operation) -> Iterator[tuple[str, ir.Operation]]:
    """The ops in whose place the host could make a call, each with the name of its function."""

    def inside(op: ir.Operation) -> Iterator[ir.Operation]:
        for block in (block for region in op.regions for block in region.blocks):
            for child in ops_in(block):
                yield from inside(child) if child.name in _HOST_CONTROL_FLOW else [child]

    for function in ops_in(module.regions[0].blocks[0]):
        if function.name == "util.func":
            yield from ((function.attributes["sym_name"].value, op) for op in inside(function))
