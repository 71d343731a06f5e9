"""Print the modelled cycles of attention's routines: `python -m tools.attention_rates`."""

from tests.codegen.softmax import measure

_TILES = ((64, 64, 64), (32, 32, 128), (16, 16, 256), (8, 64, 64))
_KINDS = (("npu1", "exact"), ("npu2", "exact"), ("npu2", "fast"))
_COLUMNS = ("score", "step", "weigh", "first_step", "cut_step", "merge")


def main() -> None:
    _print_row(["Target", "Queries x keys x width", *_COLUMNS, "For each score"])
    _print_row(["---"] * (len(_COLUMNS) + 3))
    for target, precision in _KINDS:
        for tile in _TILES:
            cycles = measure(target, precision == "fast", *tile)
            per_score = (cycles["score"] + cycles["step"] + cycles["weigh"]) / (tile[0] * tile[1])
            figures = [str(cycles[column]) for column in _COLUMNS]
            name = "x".join(map(str, tile))
            _print_row([f"{target} {precision}", name, *figures, f"{per_score:.2f}"])


def _print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
