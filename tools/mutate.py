"""The long form of tests/edits/test_edits.py: find edits of a design that cause an internal error.

python -m tools.mutate --count 5000
"""

import argparse
import difflib
import sys
import traceback
from collections import Counter
from random import Random

from tests.edits.designs import DESIGNS, compiles, edited, text_of


def _outcome(seed: int) -> str:
    design = DESIGNS[seed % len(DESIGNS)]
    before = text_of(*design)
    after = edited(before, Random(seed))
    try:
        return "compiled" if compiles(after) else "refused"
    except Exception:  # One failure must not hide the others.
        changes = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
        print(f"seed {seed}, {design}:", *list(changes)[2:6], sep="\n")
        print(traceback.format_exc(limit=-3), flush=True)
        return "failed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5000)
    arguments = parser.parse_args()

    outcomes = Counter(map(_outcome, range(arguments.first, arguments.first + arguments.count)))
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items())))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
