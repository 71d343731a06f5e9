"""Print the modelled MACs per cycle of the matmul kernels: `python -m tools.kernel_rates`."""

import math

from amdaie_flow.codegen.program_size import likely_program_bytes
from amdaie_passes.target import TARGETS
from tests.codegen.matmuls import Matmul

_TILES = ((128, 32, 64), (96, 32, 96), (64, 64, 64))


def main() -> None:
    columns = ["Target", "Operands", "Block", *(_by(tile) for tile in _TILES), "Bytes"]
    _print_row(columns)
    _print_row(["---"] * len(columns))
    for target in TARGETS:
        for kind, mac in target.mac_shapes.items():
            rates, size = [], 0
            for tile in _TILES:
                matmul = Matmul(target.name, kind, tile, stack=mac.stack_bytes)
                _, run = matmul.run(*matmul.random_operands())
                rates.append(f"{math.prod(tile) / run.cycles:.0f}")
                size = max(size, likely_program_bytes(matmul.program.ir))
            _print_row([target.name, kind, _by((mac.m, mac.k, mac.n)), *rates, str(size)])


def _by(sizes: tuple[int, ...]) -> str:
    return "x".join(map(str, sizes))


def _print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
