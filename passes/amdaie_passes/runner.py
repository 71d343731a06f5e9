"""Run passes in order, check the IR that they make, and show what they did."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from time import perf_counter

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.diagnostics import OpError
from amdaie_passes.text import context, to_text, verify

AfterPass = Callable[[ModulePass, ModuleOp], None]


def run_passes(
    module: ModuleOp,
    passes: Iterable[ModulePass],
    after_pass: AfterPass | None = None,
    *,
    verify_each: bool = True,
) -> None:
    """Verifying takes longer than most passes, so without `verify_each` only the last is."""
    passes = list(passes)
    for each in passes:
        try:
            each.apply(context(), module)
        except VerifyException:  # An accessor met an op that breaks its rules: find which.
            verify(module)
            raise
        try:
            if verify_each or each is passes[-1]:
                verify(module)
        except OpError as error:
            raise OpError(error.op, f"after {each.name}: {error.message}") from None
        if after_pass is not None:
            after_pass(each, module)


@dataclass
class PassLog:
    """This `AfterPass` serves --mlir-print-ir-after-all and --mlir-timing. It writes to stderr.

    Its clock starts when it is made.
    """

    print_ir: bool = False
    _seconds: dict[str, float] = field(default_factory=dict, init=False)
    _since: float = field(default_factory=perf_counter, init=False)

    def __call__(self, finished: ModulePass, module: ModuleOp) -> None:
        self.lap(finished.name)
        if self.print_ir:
            print(f"// -----// IR Dump After {finished.name} //----- //", file=sys.stderr)
            print(to_text(module), file=sys.stderr)
            self._since = perf_counter()

    def lap(self, name: str) -> None:
        """Charge the time since the last lap to `name`, which need not be a pass."""
        now = perf_counter()
        self._seconds[name] = self._seconds.get(name, 0) + now - self._since
        self._since = now

    def print_timing(self) -> None:
        total = sum(self._seconds.values())
        print("  ----Wall Time----  ----Name----", file=sys.stderr)
        for name, seconds in [*self._seconds.items(), ("Total", total)]:
            print(f"  {seconds:8.4f} ({seconds / (total or 1):6.1%})  {name}", file=sys.stderr)
