"""The long form of e2e/test_generated.py: compile and run generated programs against NumPy.

python -m tools.sweep --count 500 --seed 1
"""

import argparse
import sys
import tempfile
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import hypothesis

from amdaie_flow.garbage import collect_rarely
from e2e.chains import Chain
from e2e.generated import (
    KINDS,
    SETTINGS,
    Attentions,
    Convolutions,
    Graph,
    Paged,
    Products,
    RowKernels,
    Tokens,
    Weights,
)
from e2e.harness import Bench

_DRAWS_FOR_EACH = 4
"""Hypothesis follows each new program with variations of it, and those are passed over."""
_MIXTURE = (
    ["products"] * 4
    + ["attention"] * 2
    + ["graphs", "paged", "rows", "tokens", "chains", "weights", "convolutions"]
)

Program = (
    Products | Attentions | Graph | Paged | RowKernels | Tokens | Chain | Weights | Convolutions
)


def _generate(kinds: list[str], count: int, seed: int) -> list[Program]:
    drawn = []

    @hypothesis.seed(seed)
    @hypothesis.settings(SETTINGS, max_examples=count * _DRAWS_FOR_EACH)
    @hypothesis.given(hypothesis.strategies.sampled_from(kinds).flatmap(KINDS.get))
    def draw(program: Program) -> None:
        drawn.append(program)

    draw()
    return list({repr(program): program for program in drawn[::-_DRAWS_FOR_EACH]}.values())


def _failure(program: Program) -> str | None:
    warnings.filterwarnings("error", ".*Peano may refuse")
    with tempfile.TemporaryDirectory() as folder:
        try:
            program.check(Bench("emulator", Path(folder)))
        except Exception as error:  # One failure must not hide the others.
            return f"{program}\n{''.join(traceback.format_exception(error, limit=-2))[:1500]}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=_MIXTURE)
    parser.add_argument("--jobs", type=int, help="default: one for each processor")
    arguments = parser.parse_args()

    generated, failed = _generate(arguments.kinds, arguments.count, arguments.seed), 0
    with ProcessPoolExecutor(arguments.jobs, initializer=collect_rarely) as pool:
        for number, failure in enumerate(pool.map(_failure, generated), 1):
            failed += failure is not None
            print(f"{number} of {len(generated)}: {failure or 'passed'}", flush=True)
    print(f"{len(generated) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
