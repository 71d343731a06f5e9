"""The long form of the tests that feed damaged bytes to the TXN, PDI and module readers.

python -m tools.damage --count 100000
"""

import argparse

from tests.binary.readers import READERS, refusals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=100_000, help="for each reader")
    arguments = parser.parse_args()
    for name in READERS:
        refused = refusals(name, arguments.count, arguments.seed)
        print(f"{name}: {arguments.count - refused} read, {refused} refused", flush=True)


if __name__ == "__main__":
    main()
