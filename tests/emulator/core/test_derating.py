"""Each of Peano's rules, shown by two small loops that differ only in what the rule is about."""

import math

import pytest

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_passes.target import target_named
from amdaie_passes.target.timing import timing_of
from tests.emulator.core.harness import OWN_MEMORY, STACK_BYTES, run_core
from tests.emulator.core.programs import main, run_main
from tools import schedules

WORDS, BF16S, FLOATS, ACC = "<16 x i32>", "<32 x bfloat>", "<32 x float>", "<32 x i64>"
DERATING = timing_of(target_named("npu2")).core_derating
BANK = 1 << 14


def kernel(body, trips=64, *, marked=False, promised=True, attribute="noalias"):
    """An npu2 loop in which `%a`, `%b` and `%c` walk through the buffers of those names."""
    parameters = ", ".join(f"ptr {attribute} %{name}0" for name in "abc")
    walks = "\n".join(f"%{name} = phi ptr [%{name}0, %in], [%{name}1, %loop]" for name in "abc")
    steps = "\n".join(f"%{name}1 = getelementptr i8, ptr %{name}, i32 64" for name in "abc")
    module = f"""target triple = "aie2p"
    define void @kernel({parameters}, i32 %n) {{
    in:
      br label %loop
    loop:
      %i = phi i32 [0, %in], [%next, %loop]
      {walks}
      {body}
      {steps}
      %next = add i32 %i, 1
      %done = icmp eq i32 %next, {trips if promised else "%n"}
      br i1 %done, label %out, label %loop, !llvm.loop !0
    out:
      ret void
    }}
    !0 = distinct !{{!0, !1}}
    !1 = !{{!"llvm.loop.pipeline.disable", i1 {str(marked).lower()}}}"""
    return main(f"call void @kernel(ptr @a, ptr @b, ptr @c, i32 {trips})", module, "abc")


def loop_of(body, **options):
    return schedules.blocks_of(kernel(body, **options))["kernel", "loop"]


def interval(body, **options):
    return loop_of(body, **options).derated.again


def load(name, pointer, offset=0, type_=WORDS):
    return f"""%{name}.at = getelementptr i8, ptr %{pointer}, i32 {offset}
        %{name} = load {type_}, ptr %{name}.at, align 64\n"""


def store(name, pointer, type_=WORDS):
    return f"store {type_} %{name}, ptr %{pointer}, align 64\n"


def chain(factors):
    """Multiplies `%y0` from `%a` by each of `factors` in turn, which takes 8 cycles each."""
    multiply = f"call {FLOATS} @llvm.aie2p.I512.I512.ACC1024.bf.mul.conf"
    steps = (
        f"""%p{i} = {multiply}({BF16S} %y{i}, {BF16S} {factor}, i32 60)
        %y{i + 1} = call {BF16S} @llvm.aie2p.v32accfloat.to.v32bf16({FLOATS} %p{i})\n"""
        for i, factor in enumerate(factors)
    )
    return load("y0", "a", type_=BF16S) + "".join(steps) + store(f"y{len(factors)}", "c", BF16S)


def constant(number):
    return f"splat (bfloat 0xR{0x4000 + number:X})"


def macs(steps, loads_first=False):
    """Four accumulators take one MAC each in each step, which loads one operand."""
    mac = f"call {ACC} @llvm.aie2p.I512.I512.ACC2048.mac.conf"
    phis = [f"%s0.{j} = phi {ACC} [zeroinitializer, %in], [%s{steps}.{j}, %loop]" for j in range(4)]
    loads = [load(f"x{i}", "a", 64 * i) for i in range(steps)]
    sums = [
        "\n".join(
            f"%s{i + 1}.{j} = {mac}({WORDS} %x{i}, <32 x i16> zeroinitializer, "
            f"{ACC} %s{i}.{j}, i32 776)"
            for j in range(4)
        )
        for i in range(steps)
    ]
    interleaved = [line for pair in zip(loads, sums, strict=True) for line in pair]
    return "\n".join(phis + (loads + sums if loads_first else interleaved))


COPY = load("x", "a") + store("x", "c")


@pytest.mark.parametrize("steps", [2, 8, 15])
def test_a_pipelined_trip_takes_one_cycle_more_than_its_busiest_slot(steps):
    assert interval(macs(steps)) == 4 * steps + 1


def test_a_trip_of_more_than_sixty_cycles_waits_for_its_first_load():
    assert interval(macs(16), marked=True) == 7 + 64


def test_a_long_trip_without_the_mark_keeps_the_derating_factor():
    assert interval(macs(16)) == math.ceil(DERATING * 64)


def test_a_marked_loop_gets_registers_in_its_written_order():
    assert interval(macs(14, loads_first=True)) == interval(macs(14), marked=True) == 57
    assert "spills" in loop_of(macs(14, loads_first=True), marked=True).reason


def test_the_first_pipeliner_trades_cycles_for_stages_unless_the_loop_is_marked():
    shuffles = "".join(
        f"%z{i + 1} = call {WORDS} @llvm.aie2p.vshuffle({WORDS} %z{i}, {WORDS} %z{i}, i32 2)\n"
        for i in range(11)
    )
    body = chain([constant(0)] * 5) + load("z0", "b") + shuffles
    assert interval(body, marked=True) == 11 + 1
    assert "limit of 3 stages" in loop_of(body).reason
    assert 11 + 1 < interval(body) <= 11 + 10 + 1


def test_a_value_that_is_kept_through_a_chain_stops_pipelining():
    assert interval(chain([constant(0)] * 5)) <= 2 * 5
    assert interval(chain([constant(0)] * 4 + ["%y0"])) == 7 + 5 * 8 - 2 + 1


def test_a_pipeline_deeper_than_any_published_keeps_the_derating_factor():
    assert interval(chain([constant(0)] * 20), marked=True) == math.ceil(DERATING * 20)


def test_constants_that_outnumber_the_registers_stop_pipelining():
    assert interval(chain([constant(i) for i in range(14)])) == 7 + 14 * 8 - 2 + 1
    assert "spills" in loop_of(chain([constant(i) for i in range(14)])).reason


def test_few_trips_allow_few_stages():
    body = chain([constant(0)] * 3)
    assert interval(body, trips=2) > 2 * interval(body, trips=8)
    assert interval(COPY, promised=False) == 7 + 1


def test_a_load_waits_for_a_store_that_it_may_alias():
    assert interval(COPY) == 1 + 1
    assert interval(COPY, attribute="") == 7 + 1
    assert interval(load("x", "a") + store("x", "a")) == 7 + 1


def test_loads_of_one_object_never_pair():
    def loads(pointers):
        return "".join(load(f"x{i}", pointer, 64 * i) for i, pointer in enumerate(pointers))

    sum_ = f"%y = add {WORDS} %x0, %x1\n" + store("y", "c")
    assert interval(loads("abababab") + sum_) == 4 + 1
    assert interval(loads("aaaaaaaa") + sum_) == 8 + 1


def test_streams_stall_only_while_their_addresses_share_a_bank():
    ir = kernel(load("x", "a") + load("y", "b") + f"%z = add {WORDS} %x, %y\n" + store("z", "c"))

    def run(a, b, c):
        symbols = {"a": OWN_MEMORY + a, "b": OWN_MEMORY + b, "c": OWN_MEMORY + c}
        result = run_core("npu2", CoreProgram(ir, symbols, STACK_BYTES))
        return result.cycles, result.derated_cycles

    ideal, apart = run(BANK, 2 * BANK, 3 * BANK)
    assert run(BANK, BANK + 4096, 3 * BANK) == (ideal, apart + 64)
    assert run(BANK, 2 * BANK, BANK + 4096) == (ideal, apart + 64)
    assert run(BANK, 2 * BANK - 16 * 64, 3 * BANK) == (ideal, apart + 16)


def test_scalar_code_keeps_the_derating_factor():
    run = run_main("call void @llvm.aie2p.release(i32 48, i32 1)", "aie2p")
    assert run.derated_cycles == math.ceil(DERATING * 4) + math.ceil(DERATING * 6)


def test_the_tool_explains_a_loop_and_compares_it_with_a_given_count():
    ir = "; peano trip loop 30\n; peano blocks loop*3 100\n" + kernel(macs(8))
    assert list(schedules.explain(ir))[-1].startswith("@kernel %loop: 33 a trip (ideal 32)")
    trip, blocks = schedules.compare("title", ir)
    assert trip == "| title | trip loop | 30 | 32 | 33 | +10% |"
    assert f"| {loop_of(macs(8)).derated.first + 2 * 33} |" in blocks
