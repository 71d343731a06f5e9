"""Attention kernels of stage `dispatch` as text, with random inputs and a float64 reference."""

from dataclasses import dataclass, field

import numpy as np

from e2e.harness import DTYPES, relative_error

_LOOPS = "bhgijde"
"""Batch, key head, query head within it, query, key, key width, value width."""

_CHANGES = {
    "keep": (
        "i8",
        """%zero = arith.constant 0 : i8
        %hidden = arith.constant 0xFF800000 : f32
        %is_seen = arith.cmpi ne, %element, %zero : i8
        %changed = arith.select %is_seen, %score, %hidden : f32""",
        lambda scores, mask: np.where(mask != 0, scores, -np.inf),
    ),
    "add": (
        "bf16",
        """%wide = arith.extf %element : bf16 to f32
        %changed = arith.addf %score, %wide : f32""",
        lambda scores, mask: scores + mask,
    ),
    "cap": (
        None,
        """%five = arith.constant 5.0 : f32
        %fifth = arith.constant 0.2 : f32
        %small = arith.mulf %score, %fifth : f32
        %squashed = math.tanh %small : f32
        %changed = arith.mulf %squashed, %five : f32""",
        lambda scores, mask: 5 * np.tanh(scores / 5),
    ),
}


@dataclass
class Attention:
    i: int
    j: int
    d: int = 64
    e: int | None = None
    b: int = 1
    h: int = 1
    g: int = 1
    axes: dict = field(default_factory=dict)
    """The loops of "q", "k", "v", "mask" or "o", where they are not the usual ones."""
    dynamic: str = ""
    before: int | None = None
    after: int | None = None
    from_end: bool = False
    change: str | None = None
    scale: float | None = None
    nan_if_empty: bool = False
    result: str = "bf16"

    def __post_init__(self):
        self.e = self.e or self.d
        self.scale = float(np.float32(self.d**-0.5 if self.scale is None else self.scale))
        usual = {"q": "bhgid", "k": "bhjd", "v": "bhje", "mask": "bij", "o": "bhgie"}
        self.axes = usual | self.axes
        self.types = {"q": "bf16", "k": "bf16", "v": "bf16"}
        if self.change and (mask_type := _CHANGES[self.change][0]):
            self.types["mask"] = mask_type
        self.types["o"] = self.result

    def kernel(self, name="kernel"):
        memrefs = {operand: self._memref(operand) for operand in self.types}
        maps = (
            f"affine_map<({', '.join(_LOOPS)}) -> ({', '.join(self.axes[operand])})>"
            for operand in self.types
        )
        settings = [f"indexing_maps = [{', '.join(maps)}]", f"scale = {self.scale:.9e} : f32"]
        bounds = {"keys_before": self.before, "keys_after": self.after}
        settings += [f"{key} = {value}" for key, value in bounds.items() if value is not None]
        settings += ["query_loop = 3"] * (self.before is not None or self.after is not None)
        settings += ["from_end"] * self.from_end + ["nan_if_empty"] * self.nan_if_empty
        mask = f"mask(%mask : {memrefs['mask']})" if "mask" in memrefs else ""
        element = f", %element: {self.types['mask']}" if mask else ""
        change = self.change and (
            f"score_mod {{ ^bb0(%score: f32{element}):\n"
            f"{_CHANGES[self.change][1]}\n amdaie.yield_score %changed }}"
        )
        return f"""
        func.func @{name}({", ".join(f"%{key}: {value}" for key, value in memrefs.items())}) {{
          amdaie.attention {{{", ".join(settings)}}}
            ins(%q, %k, %v : {memrefs["q"]}, {memrefs["k"]}, {memrefs["v"]}) {mask}
            outs(%o : {memrefs["o"]}) {change or ""}
          return
        }}"""

    def inputs(self, spread=1.25, seed=0):
        """A result of dynamic size is an input too, since nothing else tells its size."""
        random, inputs = np.random.default_rng(seed), []
        for operand, element in self.types.items():
            shape = [getattr(self, loop) for loop in self.axes[operand]]
            if element == "i8":
                inputs.append((random.random(shape) < 0.7).astype(np.int8))
            elif operand != "o" or "?" in self._memref("o"):
                numbers = random.standard_normal(shape) * (spread if operand in "qk" else 1)
                inputs.append(numbers.astype(DTYPES[element]))
        return inputs

    def draw(self, seed=0):
        return self.inputs(seed=seed)

    def check(self, inputs, outputs):
        """Under `exact`. The largest error shows a single wrong row, which the mean would hide."""
        got, want = outputs[0].astype(np.float64), self.reference(inputs)
        assert np.array_equal(np.isnan(got), np.isnan(want))
        got, want = np.nan_to_num(got), np.nan_to_num(want)
        assert relative_error(got, want) < 0.01
        assert not want.any() or mean_error(got, want) < 0.01

    def reference(self, inputs):
        axes, (q, k, v, *rest) = self.axes, (each.astype(np.float64) for each in inputs)
        scores = self.scale * np.einsum(f"{axes['q']},{axes['k']}->bhgij", q, k, optimize=True)
        if self.change:
            mask = _spread_out(rest[0], axes["mask"]) if "mask" in self.types else None
            scores = _CHANGES[self.change][2](scores, mask)
        ahead = np.arange(self.j) - np.arange(self.i)[:, None] - self.from_end * (self.j - self.i)
        lowest = -np.inf if self.before is None else -self.before
        highest = np.inf if self.after is None else self.after
        scores = np.where((lowest <= ahead) & (ahead <= highest), scores, -np.inf)
        top = scores.max(-1, keepdims=True, initial=-np.inf)
        weights = np.exp(scores - np.where(np.isinf(top), 0, top))
        total = weights.sum(-1, keepdims=True)
        weights /= np.where(total == 0, np.nan if self.nan_if_empty else 1, total)
        return np.einsum(f"bhgij,{axes['v']}->{axes['o']}", weights, v, optimize=True)

    def _memref(self, operand):
        sizes = (
            "?" if loop in self.dynamic else getattr(self, loop) for loop in self.axes[operand]
        )
        return f"memref<{''.join(f'{size}x' for size in sizes)}{self.types[operand]}>"


def _spread_out(mask, loops):
    ordered = np.einsum(f"{loops}->{''.join(loop for loop in 'bhgij' if loop in loops)}", mask)
    return ordered[tuple(slice(None) if loop in loops else None for loop in "bhgij")]


def design(kernels, target, array=None, **config):
    """A module of kernels. `array` is its rows and columns of cores."""
    rows, columns = array or (4, {"npu1": 4, "npu2": 8}[target])
    entries = [f'target_device = "{target}", num_rows = {rows} : i32, num_cols = {columns} : i32']
    entries += [f'{key} = "{value}"' for key, value in config.items()]
    return f"""
    module attributes {{hal.executable.target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb",
        {{{", ".join(entries)}}}>
    }} {{{"".join(kernels)}
    }}"""


def mean_error(got, want):
    return float(np.abs(got.astype(np.float64) - want).mean() / np.abs(want).mean())


def check(bench, program, attention, inputs=None, **options):
    inputs = inputs or attention.inputs()
    result = bench.run(program, inputs, seeds=[1], **options)
    attention.check(inputs, result.outputs)
    return result


def run(bench, attention, target, array=None, plan="", **options):
    """Compile and check one kernel, and return its row of the report."""
    overrides = " ".join(f"attention.{item}" for item in plan.split())
    text = design([attention.kernel()], target, array, plan=overrides, **options)
    (row,) = check(bench, bench.compile(text, target), attention).report["dispatches"]
    return row
