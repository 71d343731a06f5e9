"""Print the modelled cycles of attention's routines: `python -m tools.attention_rates`."""

from tests.codegen.softmax import measure
from tools.benchmark import table

_TILES = ((64, 64, 64), (32, 32, 128), (16, 16, 256), (8, 64, 64))
_KINDS = (("npu1", "exact"), ("npu2", "exact"), ("npu2", "fast"))
_COLUMNS = ("qk_matmul", "step", "pv_matmul", "first_step", "cut_step", "merge")


def main() -> None:
    table.heading("Modelled cycles", "Target", "Tile", *_COLUMNS, "For each score")
    for target, precision in _KINDS:
        for tile in _TILES:
            cycles = measure(target, precision == "fast", *tile)
            per_score = (cycles["qk_matmul"] + cycles["step"] + cycles["pv_matmul"]) / (
                tile[0] * tile[1]
            )
            figures = [cycles[column] for column in _COLUMNS]
            name = "x".join(map(str, tile))
            table.row(f"{target} {precision}", name, *figures, f"{per_score:.2f}")


if __name__ == "__main__":
    main()
