"""The long form of tests/edits/test_edits.py: find edits of a design that cause an internal error.

python -m tools.mutate --count 200
"""

import argparse
import sys
import traceback

from tests.edits.designs import DESIGNS, compiles, text_of
from tests.edits.slips import edits
from tests.seeded import outcomes


def _survives(name: str, stage: str | None, count: int, seed: int) -> bool:
    print(f"{name}, {stage or 'as written'}: ", end="", flush=True)
    strategy = edits(text_of(name, stage))
    try:
        compiled = outcomes(lambda edited: compiles(edited.text), strategy, count, seed)
    except Exception:  # One design's failure must not hide the others'.
        print(traceback.format_exc(limit=-3), flush=True)
        return False
    print(f"{compiled[True]} compiled, {compiled[False]} refused", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200, help="for each design")
    arguments = parser.parse_args()

    survived = [_survives(*design, arguments.count, arguments.seed) for design in DESIGNS]
    return int(not all(survived))


if __name__ == "__main__":
    sys.exit(main())
