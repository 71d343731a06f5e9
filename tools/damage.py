"""The long form of the tests that feed damaged bytes to the TXN, PDI and module readers.

python -m tools.damage --count 20000
"""

import argparse

from tests.binary.damage import damage_outcomes
from tests.binary.readers import READERS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=20_000, help="for each reader")
    arguments = parser.parse_args()
    for name, (read, original) in READERS.items():
        outcomes = damage_outcomes(read, original, arguments.count, arguments.seed)
        print(f"{name}: {outcomes['read']} read, {outcomes['refused']} refused", flush=True)


if __name__ == "__main__":
    main()
