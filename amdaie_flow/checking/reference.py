"""The model on the CPU, as the measure of a run on the NPU."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from pathlib import Path

from amdaie_flow import compiler
from amdaie_flow.checking.comparison import BF16_BOUND, BFP16_BOUND, Array, Verdict, compare
from amdaie_flow.frontend.source import Source
from amdaie_flow.options import Options
from amdaie_flow.runtime.program import Program, vmfb_of


class Reference:
    """The reference is the model widened to f32, with none of the rewrites that serve the NPU."""

    def __init__(self, path: str | Path | Source, options: Options) -> None:
        self._build = partial(compiler.build_for_cpu, path, options)
        self._widened = self._build(widen=True)
        has_bfp16 = "bfp16" in options.required_target().mac_shapes
        self._bound = BFP16_BOUND if has_bfp16 and options.precision == "fast" else BF16_BOUND

    def run(self, function: str, inputs: Sequence[Array]) -> list[Array]:
        return _run_afresh(self._widened, function, inputs)

    def judge(
        self, function: str, inputs: Sequence[Array], results: Sequence[Array]
    ) -> list[Verdict]:
        rounded = cache(lambda: _run_afresh(self._as_written, function, inputs))
        pairs = zip(results, self.run(function, inputs), strict=True)
        return [
            compare(*pair, partial(lambda place: rounded()[place], place), self._bound)
            for place, pair in enumerate(pairs)
        ]

    @cached_property
    def _as_written(self) -> Program:
        return self._build(widen=False)


def _run_afresh(program: Program, function: str, inputs: Sequence[Array]) -> list[Array]:
    """Loading the module again gives each run the model's initial state."""
    return Program(vmfb_of(program)).run(function, inputs, device="emulator").outputs
