"""Modelled cycles of small programs, each worked out from the slots and latencies."""

import re

import numpy as np
import pytest

from tests.emulator.core.programs import loop, run_main

ACC, BF16S, WORDS = "<8 x i64>", "<32 x bfloat>", "<16 x i32>"


def cycles(body, isa="aie2"):
    return run_main(body, isa, buffers={"a": np.zeros(48 * 1024, np.uint8)}).cycles


def interval(body, isa="aie2", before="", **options):
    """The cycles that one more trip adds."""
    short, long = (cycles(before + loop(body, trips, **options), isa) for trips in (8, 9))
    return long - short


def load(name, type_, offset, alignment=64):
    return f"""%{name}.at = getelementptr i8, ptr %p, i32 {offset}
        %{name} = load {type_}, ptr %{name}.at, align {alignment}\n"""


def store(name, type_, offset):
    return f"""%{name}.to = getelementptr i8, ptr %p, i32 {offset}
        store {type_} %{name}, ptr %{name}.to, align 64\n"""


def mac(name, a, b, sums):
    return (
        f"%{name} = call {ACC} @llvm.aie2.bf.mac16.conf"
        f"({BF16S} %{a}, {BF16S} %{b}, {ACC} %{sums}, i32 28)\n"
    )


def blocked(rows, columns):
    """One step along K of a block of accumulators."""
    pairs = [(i, j) for i in range(rows) for j in range(columns)]
    return "".join(
        [
            *(
                f"%c{i}.{j} = phi {ACC} [zeroinitializer, %in], [%d{i}.{j}, %loop]\n"
                for i, j in pairs
            ),
            *(load(f"a{i}", BF16S, 64 * i) for i in range(rows)),
            *(load(f"b{j}", BF16S, 1024 + 64 * j) for j in range(columns)),
            *(mac(f"d{i}.{j}", f"a{i}", f"b{j}", f"c{i}.{j}") for i, j in pairs),
        ]
    )


@pytest.mark.parametrize(
    ("rows", "columns", "expected"),
    [
        (1, 1, 4),  # The accumulator's recurrence.
        (1, 4, 5),  # Ten 256-bit loads on two slots.
        (2, 2, 4),
        (2, 4, 8),  # The MACs.
        (4, 4, 16),
    ],
)
def test_a_register_blocked_product(rows, columns, expected):
    assert interval(blocked(rows, columns)) == expected


def test_spilled_accumulators_cost_loads_and_stores():
    # 36 accumulators in 18 registers: at least 18 go out and back, at two stores each.
    assert 36 < interval(blocked(6, 6)) <= 2 * 36
    assert interval(blocked(3, 6)) == 18


def test_a_whole_loop():
    clear, setup, ret = 5, 3, 6
    first_trip = (2 + 7 - 1) + 6  # The loads share two slots; then the MAC.
    assert cycles(loop(blocked(1, 1), 10)) == clear + setup + first_trip + 9 * 4 + ret


@pytest.mark.parametrize(("isa", "expected"), [("aie2", 4), ("aie2p", 2)])
def test_a_copy_is_bound_by_the_width_of_stores(isa, expected):
    body = load("x", "<32 x i32>", 0) + store("x", "<32 x i32>", 128)
    assert interval(body, isa) == expected


def test_half_the_alignment_takes_twice_the_loads():
    def loads(alignment):
        return "".join(load(f"x{i}", WORDS, 64 * i, alignment) for i in range(4))

    assert (interval(loads(64), "aie2p"), interval(loads(32), "aie2p")) == (2, 4)


def add(name, a, b):
    return f"%{name} = call {ACC} @llvm.aie2.add.accfloat({ACC} %{a}, {ACC} %{b}, i32 28)\n"


def test_accumulators_load_on_one_slot():
    body = load("x", ACC, 0) + load("y", ACC, 64) + add("z", "x", "y") + store("z", ACC, 128)
    assert interval(body) == 4


NARROW = f"%h = call <16 x bfloat> @llvm.aie2.v16accfloat.to.v16bf16({ACC} %z)\n"
WIDEN = f"%x = call {ACC} @llvm.aie2.v16bf16.to.v16accfloat(<16 x bfloat> %w)\n"


def test_conversions_fold_into_loads_and_stores():
    body = load("w", "<16 x bfloat>", 0) + WIDEN + add("z", "x", "x") + NARROW
    assert interval(body + store("h", "<16 x bfloat>", 64)) == 1
    # With a second user, the conversion takes the store slot itself.
    again = store("h", "<16 x bfloat>", 128).replace("%h.to", "%h.too")
    assert interval(body + store("h", "<16 x bfloat>", 64) + again) == 3


def test_a_bitcast_hides_a_move_between_register_files():
    body = f"""{load("x", "<16 x float>", 0)}
        %y = call <16 x bfloat> @llvm.aie2p.v16accfloat.to.v16bf16(<16 x float> %x)
        %z = call <16 x float> @llvm.aie2p.v16bf16.to.v16accfloat(<16 x bfloat> %y)
        %v = bitcast <16 x float> %z to {WORDS}
        %w = add {WORDS} %v, %v
        %u = bitcast {WORDS} %w to <16 x float>
        %e = call <16 x bfloat> @llvm.aie2p.exp2(<16 x float> %u)
        """
    assert interval(body, "aie2p") == 5  # Widen, move, add, move, exp2.


def test_a_sum_kept_in_memory_is_a_recurrence():
    body = f"""%x = load {ACC}, ptr @a, align 64
        {add("z", "x", "x")}
        store {ACC} %z, ptr @a, align 64
        """
    assert interval(body) == (1 + 7) + 6 + (1 + 1)


@pytest.mark.parametrize(
    ("mask", "expected"),
    [([*range(8, 16)], 1), ([3] * 16, 1), ([*range(15, -1, -1)], 32)],
    ids=["half", "splat", "reversal"],
)
def test_other_shuffles_go_lane_by_lane(mask, expected):
    lanes = ", ".join(f"i32 {lane}" for lane in mask)
    shuffle = f"%y = shufflevector {WORDS} %x, {WORDS} poison, <{len(mask)} x i32> <{lanes}>\n"
    assert interval(load("x", WORDS, 0) + shuffle, "aie2p") == expected


def test_a_lock_stops_pipelining():
    lock = "call void @llvm.aie2.release(i32 48, i32 1)\n"
    copy = load("x", "<8 x i32>", 0) + store("x", "<8 x i32>", 64)
    assert interval(copy) == 1
    assert interval(copy + lock) == (7 + 1) + (1 + 1 + 6)  # The copy; count, test and jump.


def test_an_unknown_trip_count_stops_pipelining():
    def run(trips, **options):
        copy = load("x", "<8 x i32>", 0) + store("x", "<8 x i32>", 64)
        body = "%n = load volatile i32, ptr @n\n" + loop(copy, "%n", **options)
        buffers = {"a": np.zeros(32 * 1024, np.uint8), "n": np.array([trips], np.int32)}
        return run_main(body, buffers=buffers).cycles

    assert run(9) - run(8) == 7 + 1
    assert run(9, promise="i32 4") - run(8, promise="i32 4") == 1


def test_a_call_costs_a_jump_and_a_return():
    callee = "define void @nothing() {\nret void\n}"
    assert run_main("call void @nothing()", module=callee).cycles == run_main("").cycles + 6 + 6


def test_macs_are_counted_as_they_run():
    def macs(body):
        return run_main(loop(body, 5), buffers={"a": np.zeros(32 * 1024, np.uint8)}).macs

    assert macs(blocked(2, 3)) == 5 * 6 * (4 * 8 * 4)
    assert macs(re.sub("i32 28", "i32 60", blocked(1, 1))) == 5 * 32
    assert macs(load("x", ACC, 0) + add("z", "x", "x")) == 0


def test_joining_a_register_to_itself_takes_a_copy():
    def join(part):
        name = "@llvm.aie2.concat.I1024.I512"
        return f"%y = call <32 x i32> {name}({WORDS} {part}, {WORDS} {part})\n"

    add = f"{load('x', WORDS, 0)}%z = add {WORDS} %x, %x\n"
    constant = f"%k = bitcast {ACC} zeroinitializer to {WORDS}\n"
    assert (interval(add + join("%z")), interval(add + constant + join("%k"))) == (2, 1)
