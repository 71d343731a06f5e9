"""Print the derated MACs per cycle of the matmul kernels: `python -m tools.kernel_rates`."""

import math

from amdaie_passes.target import TARGETS
from amdaie_passes.target.matmul_costs import kernel_cycles
from tests.codegen.matmuls import Matmul
from tests.codegen.softmax import routine_bytes

_TILES = ((128, 32, 64), (64, 64, 64), (48, 96, 48))


def main() -> None:
    columns = ["Target", "Operands", "Block", *(_by(tile) for tile in _TILES), "Bytes"]
    _print_row(columns)
    _print_row(["---"] * len(columns))
    for target in TARGETS:
        for kind, mac in target.mac_shapes.items():
            rates, size = [], 0
            for tile in _TILES:
                matmul = Matmul(
                    target.name, kind, tile, stack=kernel_cycles(target, kind).stack_bytes
                )
                _, run = matmul.run(*matmul.random_operands())
                rates.append(f"{math.prod(tile) / run.derated_cycles:.0f}")
                size = max(size, routine_bytes(target.name, matmul.program))
            _print_row([target.name, kind, _by((mac.m, mac.k, mac.n)), *rates, str(size)])


def _by(sizes: tuple[int, ...]) -> str:
    return "x".join(map(str, sizes))


def _print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
