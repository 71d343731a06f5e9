"""Every use sees the object that it saw before, and only while the core holds it."""

from collections import Counter
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from amdaie_passes.allocate.acquire_release import AccessToAcquireRelease
from amdaie_passes.diagnostics import remarks_to
from amdaie_passes.runner import run_passes
from amdaie_passes.text import parse, to_text

OBJECT = "memref<4xi32, 2>"
FIFO = f"!amdaie.logicalobjectfifo<{OBJECT}>"
KINDS = {"a": "Read", "b": "Read", "y": "Write"}


@st.composite
def core_bodies(draw):
    names = count()

    def block(visible, depth):
        lines = []
        for _ in range(draw(st.integers(1, 5))):
            name = f"%v{next(names)}"
            match draw(st.sampled_from(["access", "access", "use", "use", "view", "for", "if"])):
                case "use" if visible:
                    used = draw(st.sampled_from(visible[-3:]))
                    lines.append(f"linalg.fill ins(%zero : i32) outs({used} : {OBJECT})")
                case "view" if visible:
                    lines.append(f"{name} = memref.cast {visible[-1]} : {OBJECT} to {OBJECT}")
                    visible = [*visible, name]
                case "for" if depth:
                    lines += [f"scf.forall ({name}) in (2) {{", *block(visible, depth - 1), "}"]
                case "if" if depth:
                    lines += ["scf.if %true {", *block(visible, depth - 1), "}"]
                case _:
                    fifo = draw(st.sampled_from(sorted(KINDS)))
                    lines.append(
                        f"{name} = amdaie.logicalobjectfifo.access(%{fifo}, {KINDS[fifo]})"
                        f" : {FIFO} -> {OBJECT}"
                    )
                    visible = [*visible, name]
        return lines

    return "\n".join(block([], 2))


def program(body):
    return f"""
    func.func @f(%a: {FIFO}, %b: {FIFO}, %y: {FIFO}, %far: {FIFO}, %zero: i32, %true: i1) {{
      %c0 = arith.constant 0 : index
      %tile = amdaie.tile(%c0, %c0)
      %to_a = amdaie.connection(%a, %far) : ({FIFO}, {FIFO})
      %to_b = amdaie.connection(%b, %far) : ({FIFO}, {FIFO})
      %to_y = amdaie.connection(%far, %y) : ({FIFO}, {FIFO})
      amdaie.core(%tile, in : [%to_a, %to_b], out : [%to_y]) {{
        {body}
        amdaie.end
      }}
      return
    }}"""


def events(op, objects, taken):
    """Runs `op`. An object is (fifo, how many of the fifo's were taken before it)."""
    kind = op.name.rpartition(".")[2]
    if kind in ("cast", "access") and op.operands[0] in objects:
        objects[op.results[0]] = objects[op.operands[0]]
    elif kind in ("access", "acquire"):
        fifo = op.operands[0].name_hint[-1]
        objects[op.results[0]] = fifo, taken[fifo]
        taken[fifo] += 1
        yield kind, objects[op.results[0]]
    elif kind == "release":
        fifo = op.operands[0].name_hint[-1]
        yield kind, (fifo, taken[fifo] - 1)
    elif kind == "fill":
        yield "use", objects[op.operands[1]]
    for region in op.regions * (2 if kind == "forall" else 1):
        for block in region.blocks:
            for inner in block.ops:
                yield from events(inner, objects, taken)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(core_bodies())
def test_objects_are_held_while_they_are_used(body):
    module = parse(program(body))
    text, before = to_text(module), list(events(module, {}, Counter()))
    remarks = []
    with remarks_to(lambda _, message: remarks.append(message)):
        run_passes(module, [AccessToAcquireRelease()])

    latest, holds_two = {}, False
    for kind, (fifo, number) in before:
        holds_two |= kind == "use" and number != latest[fifo]
        latest[fifo] = max(number, latest.get(fifo, 0))
    if remarks:
        assert to_text(module) == text
        # The pass takes a loop or a branch as a whole, so there it may refuse more than it must.
        assert holds_two or "scf." in body
        return

    held, after = {}, []
    for kind, (fifo, number) in events(module, {}, Counter()):
        if kind == "acquire":
            assert fifo not in held
            held[fifo] = number
            after.append(("access", (fifo, number)))
        elif kind == "release":
            assert held.pop(fifo) == number
        else:
            assert (kind, held[fifo]) == ("use", number)
            after.append((kind, (fifo, number)))
    assert not held
    assert after == before
