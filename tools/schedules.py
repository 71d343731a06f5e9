"""Say why each block of core IR costs what it does: `python -m tools.schedules PATH...`.

A path is an `.ll` file or a folder of them, such as a dispatch's artifacts. With `--compare`, it
prints the model's error against the cycles that comments in the files give:

    ; peano trip LABEL CYCLES           One more trip of the loop block LABEL.
    ; peano blocks LABEL,... CYCLES     These blocks in turn; LABEL*N is a loop of N trips.
    ; peano run NAME=ADDRESS,... CYCLES A run of @main, with its globals at these addresses.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator.core.cycles import BlockCycles, Cycles, model_cycles
from amdaie_flow.emulator.core.ir.reader import read_function, read_program
from amdaie_flow.emulator.core.state import STALL_PARTS
from amdaie_passes.target import TARGETS, Target
from tests.emulator.core.harness import OWN_MEMORY, STACK_BYTES, run_core

_LEAST_SHOWN_CYCLES = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--compare", action="store_true")
    arguments = parser.parse_args()
    if arguments.compare:
        print("| File | Part | Peano | Ideal | Derated | Error |\n" + "| --- " * 6 + "|")
    shown = set()
    for path in arguments.paths:
        for file in sorted(path.glob("*.ll")) if path.is_dir() else [path]:
            ir = file.read_text(encoding="utf-8")
            for line in compare(file.stem, ir) if arguments.compare else explain(ir):
                if line not in shown:  # Most cores of a design hold the same functions.
                    shown.add(line)
                    print(line)


def explain(ir: str) -> Iterator[str]:
    """Gives a line for each loop of one block, and for each long block."""
    for (name, label), (ideal, derated, stalls, reason) in blocks_of(ir).items():
        if ideal.first != ideal.again:
            cost = f"{derated.again} a trip (ideal {ideal.again}), {derated.first} for the first"
        elif derated.first >= _LEAST_SHOWN_CYCLES:
            cost = f"{derated.first} (ideal {ideal.first})"
        else:
            continue
        shared = "".join(
            f"; +{parts / STALL_PARTS:.1f} if {_as_written(a)} and {_as_written(b)} share a bank"
            for a, b, parts in stalls
            if 2 * parts >= STALL_PARTS
        )
        yield f"@{name} %{label}: {cost}; {reason}{shared}"


def blocks_of(ir: str) -> dict[tuple[str, str], BlockCycles]:
    """The keys are the names of a function and of a block."""
    return {
        (name, _as_written(label)[1:]): cycles
        for name, definition in read_program(ir).functions.items()
        for label, cycles in model_cycles(read_function(definition.text), _target_of(ir)).items()
    }


def compare(title: str, ir: str) -> Iterator[str]:
    blocks = {label: cycles for (_, label), cycles in blocks_of(ir).items()}
    for kind, part, peano in re.findall(
        r"^; peano (trip|blocks|run) (\S+) (\d+)", ir, re.MULTILINE
    ):
        if kind == "trip":
            ideal, derated = blocks[part].ideal.again, blocks[part].derated.again
        elif kind == "blocks":
            visits = [each.partition("*")[::2] for each in part.split(",")]
            ideal = sum(_total(blocks[label].ideal, trips) for label, trips in visits)
            derated = sum(_total(blocks[label].derated, trips) for label, trips in visits)
        else:
            pairs = (each.split("=") for each in part.split(","))
            symbols = {name: OWN_MEMORY + int(address, 0) for name, address in pairs}
            run = run_core(_target_of(ir), CoreProgram(ir, symbols, STACK_BYTES))
            ideal, derated = run.cycles, run.derated_cycles
        error = derated / int(peano) - 1
        yield f"| {title} | {kind} {part} | {peano} | {ideal} | {derated} | {error:+.0%} |"


def _total(cycles: Cycles, trips: str) -> int:
    return cycles.first + (int(trips or 1) - 1) * cycles.again


def _target_of(ir: str) -> Target:
    isa = read_program(ir).triple.partition("-")[0]
    for target in TARGETS:
        if target.isa == isa:
            return target
    raise SystemExit(f"the IR's target triple is '{isa}', which no NPU has")


def _as_written(name: str) -> str:
    return name.replace("%v.", "%")


if __name__ == "__main__":
    main()
