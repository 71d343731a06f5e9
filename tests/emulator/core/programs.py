"""Small core programs from the text of their bodies."""

import re

from tests.emulator.core.calls import TARGETS
from tests.emulator.core.harness import run_core

_OPERAND_TYPE = re.compile(r"(<.*?>|\w+) [^,]+")
_PROMISE = re.compile(r"promising \((.*)\)")


def main(body, module="", globals_=()):
    """Declares the intrinsics that the text calls."""
    metadata = []

    def promise(match):
        node = 2 * len(metadata)
        metadata.append(
            f"!{node} = distinct !{{!{node}, !{node + 1}}}\n"
            f'!{node + 1} = !{{!"llvm.loop.itercount.range", {match[1]}}}'
        )
        return f", !llvm.loop !{node}"

    text = _PROMISE.sub(promise, f"{module}\ndefine void @main() {{\n{body}\nret void\n}}")
    declarations = {
        f"declare {result} {name}({', '.join(_OPERAND_TYPE.findall(operands))})"
        for result, name, operands in re.findall(r"call (.*) (@llvm\.[\w.]+)\((.*)\)", text)
    }
    externals = (f"@{name} = external global i8" for name in globals_)
    return "\n".join([text, *sorted(declarations), *externals, *metadata])


def run_main(body, isa="aie2", *, buffers=None, module="", **options):
    return run_core(TARGETS[isa], main(body, module, buffers or ()), buffers, **options)


def loop(body, trips, promise=None):
    """`%p` walks through `@a`, 2 KB a trip. Phis in `body` come from `%in` and `%loop`."""
    return f"""br label %in
    in:
      br label %loop
    loop:
      %i = phi i32 [0, %in], [%next, %loop]
      %p = phi ptr [@a, %in], [%q, %loop]
      {body}
      %q = getelementptr i8, ptr %p, i32 2048
      %next = add i32 %i, 1
      %done = icmp eq i32 %next, {trips}
      br i1 %done, label %out, label %loop {f"promising ({promise})" if promise else ""}
    out:
    """
