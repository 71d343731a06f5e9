"""Modelled speed of matrix products: against the peer, against records, and on models' shapes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from amdaie_passes.target import TARGETS
from amdaie_passes.target.matmul_costs import kernel_cycles
from tools.benchmark import table
from tools.benchmark.gemm import Gemm
from tools.benchmark.peer import design_in, run_peer
from tools.benchmark.published import NPU1_RECORD, NPU2_RECORD
from tools.benchmark.roofline import Point
from tools.benchmark.running import Run, measure, planning

_CUBE = Gemm(2048, 2048, 2048)
_PEER_TYPES = (("bf16", "f32"), ("bf16", "bf16"), ("i8", "i32"))
_RATES = "T ideal / derated"
_MIB = 2**20

_LAYERS = {
    "Llama-3.2-1B query, output": (256, 2048, 2048),
    "Llama-3.2-1B key, value": (256, 2048, 512),
    "Llama-3.2-1B gate, up": (256, 2048, 8192),
    "Llama-3.2-1B down": (256, 8192, 2048),
    "BERT-base query, key, value, output": (256, 768, 768),
    "BERT-base up": (256, 768, 3072),
    "BERT-base down": (256, 3072, 768),
}
_ONE_ROW = (
    Gemm(1, 2048, 2048, result="bf16", transposed_b=True),
    Gemm(1, 2048, 8192, result="bf16", transposed_b=True),
    Gemm(1, 8192, 2048, result="bf16", transposed_b=True),
    Gemm(1, 2048, 8192, result="bf16"),
    Gemm(1, 2048, 8192, "i8", "i32", transposed_b=True),
)


def against_peer(folder: Path | None) -> Iterator[Point]:
    columns = (f"Ours, {_RATES}", f"Peer, {_RATES}", "Speed-up", "Derated", "DDR MiB, ours / peer")
    table.heading("2048x2048x2048 against AMD's whole-array matmul", "Target", "Types", *columns)
    traffic = []
    for target in TARGETS:
        for element, result in _PEER_TYPES:
            gemm = replace(_CUBE, element=element, result=result)
            ours, names = measure(gemm, target.name), (target.name, f"{element} to {result}")
            yield Point("ours", names[1], ours)
            design = folder and design_in(folder, gemm, target.name)
            if design is None or not design.is_dir():
                table.row(*names, ours.rates, "skipped: give its files with --amd", "", "", "")
                continue
            theirs = run_peer(design, gemm, target.name)
            kernel = kernel_cycles(target, element)
            # Without a matrix instruction the kernel is the limit, and ours has the larger stack.
            bar = 1 if kernel.staging else 1.5
            if kernel.staging:
                _compare(names, ours, theirs, bar)
                names = (names[0], "... the peer at our best kernel's rate")
                theirs = run_peer(design, gemm, target.name, kernel.macs_per_cycle)
            _compare(names, ours, theirs, bar)
            yield Point("peer", f"{element} to {result}", theirs)
            if (gemm, target) == (_CUBE, TARGETS[0]):
                traffic.append(table.at_most(ours.ddr_bytes / theirs.ddr_bytes, 0.6))
    for ratio in traffic:
        print(f"\n- DDR traffic against the peer's, npu1, bf16 to f32: {ratio}")


def _compare(names: tuple[str, str], ours: Run, theirs: Run, bar: float) -> None:
    table.row(
        *names,
        ours.rates,
        theirs.rates,
        table.at_least(theirs.cycles / ours.cycles, bar),
        f"{theirs.derated_cycles / ours.derated_cycles:.2f}",
        f"{ours.ddr_bytes / _MIB:.0f} / {theirs.ddr_bytes / _MIB:.0f}",
    )


def against_records() -> Iterator[Point]:
    columns = ("Plan", _RATES, "Record, T", "Ideal against it", "Derated against it")
    table.heading("Against the records on silicon", "Target", "Product", *columns)
    for target, record in (("npu1", NPU1_RECORD), ("npu2", NPU2_RECORD)):
        gemm = replace(record.gemm, narrow_sums=False)
        run = measure(gemm, target)
        ideal = table.at_least(run.tera_ops / record.tera_ops, 0.9)
        derated = f"{run.derated_tera_ops / record.tera_ops:.2f}"
        table.row(target, gemm, _plan_of(gemm, target), run.rates, record.tera_ops, ideal, derated)
        yield Point("ours", f"record's {gemm.element}", run)


def _plan_of(gemm: Gemm, target: str) -> str:
    search, product = planning(gemm, target)
    plan = search.best([product])
    panel = ("", ", A in L2", ", B in L2")[plan.resident]
    return f"{plan.m}x{plan.k}x{plan.n}{panel}"


def of_models() -> Iterator[Point]:
    settings = (("npu1", "exact"), ("npu2", "fast"))
    columns = (f"{target} {precision}, {_RATES}" for target, precision in settings)
    table.heading("Layers on 256 tokens, bf16, weights transposed", "Layer", "MxKxN", *columns)
    for name, shape in _LAYERS.items():
        gemm = Gemm(*shape, result="bf16", transposed_b=True)
        runs = [measure(gemm, target, precision=precision) for target, precision in settings]
        table.row(name, "x".join(map(str, shape)), *(run.rates for run in runs))
        yield from (Point("layers", name, run) for run in runs)


def of_one_row() -> Iterator[Point]:
    columns = ("µs ideal / derated", "Share of the DDR bound", "Derated")
    table.heading("One-row products", "Target", "Product", *columns)
    for target in TARGETS:
        for gemm in _ONE_ROW:
            run = measure(gemm, target.name)
            table.row(target.name, gemm, *run.against_ddr(gemm.least_bytes))
            yield Point("one row", str(gemm), run)


def with_bias() -> None:
    columns = (f"Plain, {_RATES}", f"Fused, {_RATES}", "Cycles, fused against plain")
    table.heading("A row bias and ReLU at 2048x2048x2048", "Target", "Types", *columns)
    for target in TARGETS:
        for element, result in (_PEER_TYPES[0], _PEER_TYPES[-1]):
            gemm = replace(_CUBE, element=element, result=result)
            plain = measure(gemm, target.name)
            fused = measure(replace(gemm, bias_and_relu=True), target.name)
            ratio = table.at_most(fused.cycles / plain.cycles, 1.1)
            table.row(target.name, f"{element} to {result}", plain.rates, fused.rates, ratio)
