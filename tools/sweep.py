"""Compile and run seeded random products, and compare them with NumPy.

python -m tools.sweep --count 500
"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from e2e.harness import Bench
from e2e.random_products import check_case, random_case


def _failure(seed: int) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        try:
            check_case(Bench("emulator", Path(folder)), seed)
        except Exception as error:  # One failure must not hide the others.
            return f"seed {seed}: {random_case(seed)}\n  {type(error).__name__}: {str(error)[:400]}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--jobs", type=int, help="default: one for each processor")
    arguments = parser.parse_args()

    failed = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for failure in pool.map(
            _failure, range(arguments.first, arguments.first + arguments.count)
        ):
            if failure:
                failed += 1
                print(failure, flush=True)
    print(f"{arguments.count - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
