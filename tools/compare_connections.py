"""Print the modelled cycles of the three strategies past two input channels.

python -m tools.compare_connections
"""

import tempfile
import warnings
from itertools import product as combinations
from pathlib import Path

import amdaie_flow
from amdaie_passes.settings import ConnectionsWarning, ReuseStrategy
from amdaie_passes.target import TARGETS
from e2e.products import Product, Step, matmul
from tools.benchmark.table import heading, row

_BIAS_RELU = (Step("add", "n"), Step("relu"))
_PRODUCTS = {
    "128x256x128 i32 + C": matmul(128, 256, 128, "i32", Step("add", "mn")),
    "768x768x768 bf16, bias, ReLU": matmul(768, 768, 768, "bf16", *_BIAS_RELU, result="bf16"),
    "768x768x768 bf16, A transposed, + C": matmul(
        768, 768, 768, "bf16", Step("add", "mn"), spec="km,kn->mn"
    ),
}


def main() -> None:
    strategies = [strategy.value for strategy in ReuseStrategy]
    heading("Modelled cycles (and KB staged)", "Matmul", "Target", *strategies, "auto picks")
    for (name, product), target in combinations(_PRODUCTS.items(), TARGETS):
        results = {
            strategy: _run(product, target.name, strategy) for strategy in (*strategies, "auto")
        }
        if len({result.outputs[0].tobytes() for result in results.values()}) > 1:
            raise AssertionError(f"the strategies disagree on {name}")
        *asked, auto = (result.report["dispatches"][0] for result in results.values())
        cells = (f"{each['cycles']:,} ({each['staged_bytes'] // 1024})" for each in asked)
        row(name, target.name, *cells, auto["connections"])


def _run(product: Product, target: str, strategy: str) -> amdaie_flow.Result:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        # A column must show its own strategy, not combine in its place.
        warnings.filterwarnings("error", ".* instead of ", ConnectionsWarning)
        warnings.filterwarnings("ignore", ".* reported to hang ", ConnectionsWarning)
        (model := Path(folder, "model.mlir")).write_text(product.mlir())
        program = amdaie_flow.compile(model, target=target, connections=strategy)
    return program.run("main", product.inputs(), device="emulator")


if __name__ == "__main__":
    main()
