"""Matmuls that others timed on silicon, with what is needed to restate their designs.

- Taka: Taka et al., "Striking the Balance", arXiv 2512.13282. A Ryzen 9 7940HS at 1 GHz and a
  Ryzen AI 7 350 at 1.8 GHz.
- ignite-xdna: jdominick05/ignite-xdna, `docs/SILICON.md`. A Ryzen 7 8700G at 1.8 GHz.
- ryzen-npu-linux: Jonas-Augustinus-Linus/ryzen-npu-linux, `docs/XDNA2.md`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from amdaie_passes.target import target_named
from amdaie_passes.target.timing import Timing, timing_of
from tools.benchmark.gemm import Gemm


@dataclass(frozen=True)
class Design:
    name: str
    gemm: Gemm
    tile: tuple[int, int, int]
    k_run: int
    tera_ops: float
    rate: float | None = None
    """The kernel's MACs per cycle. Where none is published, ours stands in."""
    double_c: bool = False
    overlaps_waves: bool = True
    """The BDs of a wave are written while the one before it runs."""
    ablates: "Design | None" = None
    is_fitted: bool = False

    def varied(self, name: str, tera_ops: float, **changes: object) -> "Design":
        changes = {"ablates": self, "is_fitted": False} | changes
        return replace(self, name=name, tera_ops=tera_ops, **changes)  # type: ignore[arg-type]


class Machine(NamedTuple):
    target: str
    name: str
    """`timing_of` knows it by this name."""
    constants: tuple[str, ...]
    """The fields of `Timing` that its fitted designs decide."""
    designs: tuple[Design, ...]

    @property
    def timing(self) -> Timing:
        return timing_of(target_named(self.target), self.name)

    @property
    def clock_hz(self) -> int:
        return self.timing.clock_hz


def _taka(
    shape: tuple[int, int, int],
    types: str,
    tile: tuple[int, int, int],
    k_run: int,
    rate: float,
    tera_ops: float,
    is_fitted: bool = False,
) -> Design:
    element, result = types.split(" to ")
    gemm = Gemm(*shape, element, result, transposed_b=True, narrow_sums=True)
    return Design(f"Taka, {types}", gemm, tile, k_run, tera_ops, rate, is_fitted=is_fitted)


def _whole_array(
    source: str, gemm: Gemm, tile: tuple[int, int, int], tera_ops: float, **settings: bool
) -> Design:
    name = f"{source}, whole_array {gemm.element} to {gemm.result}"
    return Design(name, gemm, tile, tile[1], tera_ops, None, **{"double_c": True} | settings)  # type: ignore[arg-type]


# An ablation that changes k takes the multiple of it that is nearest to its design's run, and one
# whose kernel was not timed takes its design's rate.
NPU1_RECORD = _taka((4224, 4032, 4224), "bf16 to bf16", (96, 56, 96), 224, 99.8, 3.12)
_NPU1_I16 = _taka((4224, 4032, 4224), "i8 to i16", (96, 112, 96), 448, 192.0, 5.85)
NPU2_RECORD = _taka((4224, 4224, 4608), "i8 to i32", (96, 64, 96), 384, 256.0, 24.74, True)
_NPU2_I16 = _taka((4096, 4320, 4480), "i8 to i16", (128, 72, 112), 432, 307.2, 30.77, True)

_BF16, _I8 = Gemm(2048, 4096, 4096), Gemm(4096, 2048, 2048, "i8", "i32")
_WIDE = _whole_array("ignite-xdna", _BF16, (32, 64, 128), 2.70, double_c=False, is_fitted=True)
_FAST_I8 = _whole_array("ignite-xdna", _I8, (64, 64, 64), 4.61)

RECORDS = {"npu1-1ghz": [NPU1_RECORD], "npu1-1.8ghz": [_WIDE, _FAST_I8], "npu2": [NPU2_RECORD]}
"""These are the best published rates of each machine, for these types."""

MACHINES = (
    Machine(
        "npu1",
        "npu1-1.8ghz",
        ("ddr_bytes_per_second", "ddr_run_overhead_bytes"),
        (
            _whole_array("ignite-xdna", _BF16, (64, 64, 32), 1.80, is_fitted=True),
            _WIDE,
            _whole_array("ignite-xdna", _I8, (64, 64, 32), 2.39),
            _FAST_I8,
        ),
    ),
    Machine(
        "npu1",
        "npu1-1ghz",
        ("ddr_bytes_per_second", "ddr_ragged_overhead_bytes"),
        (
            _taka((4032, 4032, 4032), "i8 to i8", (112, 112, 112), 448, 212.5, 6.52),
            _NPU1_I16,
            _NPU1_I16.varied(
                "small tile", 4.03, tile=(64, 216, 64), k_run=432, rate=217.6, is_fitted=True
            ),
            _taka((4160, 4224, 4224), "i8 to i32", (80, 88, 96), 352, 146.0, 4.42),
            NPU1_RECORD,
            NPU1_RECORD.varied("short run", 1.27, k_run=56, is_fitted=True),
            NPU1_RECORD.varied(
                "double C", 2.76, tile=(80, 40, 96), k_run=240, double_c=True, is_fitted=True
            ),
        ),
    ),
    Machine(
        "npu2",
        "npu2",
        ("ddr_run_overhead_bytes",),
        (
            _taka((4032, 4320, 4608), "i8 to i8", (144, 72, 144), 432, 343.0, 37.35),
            _NPU2_I16,
            _NPU2_I16.varied("small tile", 17.86, tile=(64, 216, 64), rate=419.8),
            _NPU2_I16.varied("double C", 26.1, tile=(112, 48, 96), double_c=True),
            _NPU2_I16.varied("BDs not overlapped", 22.21, overlaps_waves=False),
            # Published as "about 20% less".
            _NPU2_I16.varied(
                "row-major B",
                0.8 * _NPU2_I16.tera_ops,
                gemm=replace(_NPU2_I16.gemm, transposed_b=False),
                is_fitted=True,
            ),
            NPU2_RECORD,
            _taka((4032, 4224, 4608), "bf16 to bf16", (112, 48, 96), 384, 137.2, 14.52),
            _whole_array(
                "ryzen-npu-linux",
                Gemm(2048, 2048, 2048, "i8", "i32"),
                (64,) * 3,
                6.65,
                is_fitted=True,
            ),
            _whole_array("ryzen-npu-linux", Gemm(2048, 2048, 2048), (64,) * 3, 4.64),
        ),
    ),
)


class PeanoKernel(NamedTuple):
    name: str
    target: str
    kind: str
    macs_per_cycle: float


PEANO_KERNELS = (
    # Counted from the compiled code: 103 to 107.
    PeanoKernel("ignite-xdna, mlir-aie's stock kernel", "npu1", "i8", 105),
    # The machine's clock is not given. A kernel compiled by Chess took 92,644 µs on it against
    # 200,087, and Taka traced such a kernel at 112.6.
    PeanoKernel("iree-amd-aie, generated", "npu1", "bf16", 112.6 * 92_644 / 200_087),
    # 100 products of 512 cubed in 31,393 µs, at 1.8 GHz.
    PeanoKernel("iree-amd-aie, written by hand", "npu2", "i8", 100 * 512**3 / (31_393 * 1800)),
)
