"""Print the tables of docs/performance.md, and draw its roofline.

python -m tools.benchmark [SECTION ...] [--amd FOLDER] [--roofline FILE.svg]
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

from tools.benchmark import attention, calibration, host, kernels, paged, planner, products, weights
from tools.benchmark.roofline import Point, draw

_Section = Callable[[], Iterable[Point] | None]
"""Prints its tables, and may give points for the roofline."""


def _with_torch(module: str, section: str) -> None:
    """The other sections do without PyTorch."""
    getattr(import_module(f"tools.benchmark.{module}"), section)()


def _sections(amd: Path | None) -> dict[str, _Section]:
    return {
        "calibration": calibration.report,
        "peer": partial(products.against_peer, amd),
        "records": products.against_records,
        "models": products.of_models,
        "one-row": products.of_one_row,
        "epilogues": products.with_epilogues,
        "weights": weights.report,
        "planner": planner.report,
        "attention": attention.report,
        "paged": paged.report,
        "kernels": kernels.report,
        "decode": partial(_with_torch, "models", "of_decode"),
        "quantised-decode": partial(_with_torch, "models", "of_quantised_decode"),
        "prefill": partial(_with_torch, "models", "of_prefill"),
        "quantised-prefill": partial(_with_torch, "models", "of_quantised_prefill"),
        "shared-weights": partial(_with_torch, "models", "of_shared_weights"),
        "encoders": partial(_with_torch, "models", "of_encoders"),
        "convolutions": partial(_with_torch, "convolutions", "against_matmul"),
        "resnet": partial(_with_torch, "convolutions", "of_resnet"),
        "serving": partial(_with_torch, "serving", "report"),
        "running": host.of_running,
        "compiling": host.of_compiling,
    }


def main(arguments: Sequence[str] | None = None) -> None:
    names = list(_sections(None))
    parser = argparse.ArgumentParser(
        "python -m tools.benchmark", description=__doc__.splitlines()[0]
    )
    parser.add_argument("sections", nargs="*", help=f"default: all, which are {', '.join(names)}")
    parser.add_argument("--amd", type=Path, metavar="FOLDER", help="of AMD's whole-array designs")
    parser.add_argument("--roofline", type=Path, metavar="FILE.svg")
    options = parser.parse_args(arguments)
    for unknown in set(options.sections) - set(names):
        parser.error(f"there is no section '{unknown}'; choose from {', '.join(names)}")

    sections = _sections(options.amd)
    points = [point for name in options.sections or names for point in sections[name]() or ()]
    if options.roofline:
        options.roofline.write_text(draw(points), encoding="utf-8")


if __name__ == "__main__":
    main()
