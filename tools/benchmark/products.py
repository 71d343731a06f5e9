"""Modelled speed of matrix products: against the peer, against records, and on models' shapes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tools.benchmark import table
from tools.benchmark.gemm import Gemm
from tools.benchmark.peer import design_in, run_peer
from tools.benchmark.published import RECORDS
from tools.benchmark.roofline import Point
from tools.benchmark.running import MACHINES, measure, planning

_CUBE = Gemm(2048, 2048, 2048)
_PEER_TYPES = (("bf16", "f32"), ("bf16", "bf16"), ("i8", "i32"))
_PEER_MACHINES = ("npu1-1.8ghz", "npu2")
"""The peer has been timed on these, so its modelled rate can be checked."""
_RATES = "T (ideal)"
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
    Gemm(1, 2048, 2048, result="bf16"),
    Gemm(1, 2048, 2048, "i8", "i32", transposed_b=True),
)


def against_peer(folder: Path | None) -> Iterator[Point]:
    columns = (f"Ours, {_RATES}", f"Peer, {_RATES}", "Speed-up", "DDR MiB, ours / peer")
    table.heading("2048x2048x2048 against AMD's whole-array matmul", "Machine", "Types", *columns)
    for target, machine in MACHINES:
        for element, result in _PEER_TYPES:
            gemm, types = replace(_CUBE, element=element, result=result), f"{element} to {result}"
            ours = measure(gemm, target, machine)
            yield Point("ours", types, ours)
            if machine not in _PEER_MACHINES:
                continue
            design = folder and design_in(folder, gemm, target)
            if design is None or not design.is_dir():
                table.row(machine, types, ours.rates, "give its files with --amd", "", "")
                continue
            theirs = run_peer(design, gemm, target, machine)
            speed_up = f"{theirs.derated_cycles / ours.derated_cycles:.2f}"
            traffic = f"{ours.ddr_bytes / _MIB:.0f} / {theirs.ddr_bytes / _MIB:.0f}"
            table.row(machine, types, ours.rates, theirs.rates, speed_up, traffic)
            yield Point("peer", types, theirs)


def against_records() -> Iterator[Point]:
    columns = ("Plan", _RATES, "Record, T", "Against it")
    table.heading("Against the records on silicon", "Machine", "Matmul", *columns)
    for target, machine in MACHINES:
        for record in RECORDS[machine]:
            gemm = replace(record.gemm, narrow_sums=False)
            run = measure(gemm, target, machine)
            ratio = f"{run.derated_tera_ops / record.tera_ops:.2f}"
            table.row(machine, gemm, _plan_of(gemm, target), run.rates, record.tera_ops, ratio)
            yield Point("ours", f"record's {gemm.element}", run)


def _plan_of(gemm: Gemm, target: str) -> str:
    search, matmul = planning(gemm, target)
    plan = search.best([matmul])
    panel = ("", ", A in L2", ", B in L2")[plan.resident]
    return f"{plan.m}x{plan.k}x{plan.n}{panel}"


def of_models() -> Iterator[Point]:
    precisions = {"npu1": "exact", "npu2": "fast"}
    columns = (f"{machine} {precisions[target]}, {_RATES}" for target, machine in MACHINES)
    table.heading("Layers on 256 tokens, bf16, weights transposed", "Layer", "MxKxN", *columns)
    for name, shape in _LAYERS.items():
        gemm = Gemm(*shape, result="bf16", transposed_b=True)
        runs = [measure(gemm, *each, precision=precisions[each[0]]) for each in MACHINES]
        table.row(name, "x".join(map(str, shape)), *(run.rates for run in runs))
        yield from (Point("layers", name, run) for run in runs)


def of_one_row() -> Iterator[Point]:
    columns = (f"{machine}: µs, share of DDR's peak" for _, machine in MACHINES)
    table.heading("One-row matmuls", "Matmul", *columns)
    for gemm in _ONE_ROW:
        runs = [measure(gemm, *each) for each in MACHINES]
        cells = (f"{r.derated_seconds * 1e6:.0f}, {r.ddr_share(gemm.least_bytes)}" for r in runs)
        table.row(gemm, *cells)
        yield from (Point("one row", str(gemm), run) for run in runs)


def with_epilogues() -> None:
    columns = (f"Plain, {_RATES}", f"Fused, {_RATES}", "Time, fused against plain")
    table.heading("Epilogues at 2048x2048x2048", "Target", "Epilogue", *columns)
    bf16, i8 = replace(_CUBE, result="bf16"), replace(_CUBE, element="i8", result="i32")
    gelu = "bf16, bias and GELU", bf16, replace(bf16, bias_and_gelu=True)
    relu = "i8, bias and ReLU", i8, replace(i8, bias_and_relu=True)
    for target, precision, (name, *gemms) in (
        ("npu1", "exact", gelu),
        ("npu2", "exact", gelu),
        ("npu2", "fast", gelu),
        ("npu1", "exact", relu),
        ("npu2", "exact", relu),
    ):
        plain, fused = (measure(gemm, target, precision=precision) for gemm in gemms)
        ratio = f"{fused.derated_cycles / plain.derated_cycles:.2f}"
        table.row(f"{target} {precision}", name, plain.rates, fused.rates, ratio)
