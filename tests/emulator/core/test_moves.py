"""Intrinsics that rearrange, compare and select, against NumPy."""

import numpy as np
import pytest

from tests.emulator.core.calls import BF16, TARGETS, intrinsic, random_integers

ISAS = pytest.mark.parametrize("isa", TARGETS)
WIDTHS = pytest.mark.parametrize("bits", [8, 16, 32])
A, B = np.arange(64, dtype="u1"), np.arange(64, 128, dtype="u1")

PAIRED = """0 8:64x2, 2 16:32x2, 4 32:16x2, 6 64:8x2, 8 128:4x2, 10 256:2x2, 20 8:2x64, 18 16:2x32,
    16 32:2x16, 14 64:2x8, 12 128:2x4, 22 512:1x2, 24 16:16x4, 26 16:4x16, 30 32:8x4, 32 32:4x8,
    52 16:8x8"""
SINGLE = """28 16:8x4, 29 16:4x8, 34 32:4x4, 35 8:8x8, 36 8:16x4, 37 8:4x16, 44 16:16x2, 45 16:2x16,
    48 32:8x2, 49 32:2x8, 50 64:4x2, 51 64:2x4, 39 16:4x4, 40 16:4x2, 41 16:2x4, 42 16:8x2,
    43 16:2x8, 46 8:8x4, 47 8:4x8"""


def transposes():
    for table, halves in ((PAIRED, 2), (SINGLE, 1)):
        for entry in table.split(","):
            mode, bits, rows, columns = map(int, entry.replace(":", " ").replace("x", " ").split())
            blocks = np.concatenate([A, B]).reshape(-1, rows, columns, bits // 8)
            for half in range(halves):
                yield mode + half, blocks.transpose(0, 2, 1, 3).reshape(2, 64)[half]
    yield 38, A.reshape(-1, 2, 2)[:, ::-1].ravel()


@pytest.mark.parametrize(("isa", "count"), [("aie2", 48), ("aie2p", 54)])
def test_every_shuffle_mode(isa, count):
    expected = dict(transposes())
    for mode in range(count):
        result = intrinsic(isa, "vshuffle", "16xi32, 16xi32, i32 -> 16xi32", A, B, mode)
        assert result.tobytes() == expected[mode].tobytes(), mode


@ISAS
@pytest.mark.parametrize(("name", "type_"), [("I512.I512", "16xi32"), ("bf512.bf512", "32xbf16")])
def test_vshift(isa, name, type_):
    for count in (0, 1, 22, 41, 63):
        signature = f"{type_}, {type_}, i32, i32 -> {type_}"
        result = intrinsic(isa, f"vshift.{name}", signature, A, B, 0, np.int32(count))
        assert result.tobytes() == bytes(range(count, count + 64))


@pytest.mark.parametrize(
    ("small", "large", "part", "whole"),
    [
        ("I256", "I512", "8xi32", "16xi32"),
        ("I512", "I1024", "16xi32", "32xi32"),
        ("I256", "I1024", "8xi32", "32xi32"),
        ("bf256", "bf512", "16xbf16", "32xbf16"),
        ("512", "1024", "8xi64", "16xi64"),
    ],
)
def test_parts_of_registers(small, large, part, whole):
    suffix = ".acc" if small.isdigit() else ""
    count = int(whole.partition("x")[0]) // int(part.partition("x")[0])
    data = np.arange(int(large.lstrip("Ibf")) // 8, dtype="u1")
    parts, inward = data.reshape(count, -1), f"{large}.{small}{suffix}"

    def run(name, signature, *operands):
        return intrinsic("aie2", name, signature, *operands).view("u1")

    joined = run(f"concat.{inward}", f"{', '.join([part] * count)} -> {whole}", *parts)
    assert joined.tolist() == data.tolist()
    for index in range(count):
        taken = run(f"ext.{small}.{large}{suffix}", f"{whole}, i32 -> {part}", data, index)
        assert taken.tolist() == parts[index].tolist()
        expected = np.full_like(parts, 0xFF)  # Undefined.
        expected[index] = parts[0]
        widened = run(f"set.{inward}", f"{part}, i32 -> {whole}", parts[0], index)
        assert widened.tolist() == expected.ravel().tolist()
    if count == 2:
        updated = run(f"upd.{inward}", f"{whole}, {part}, i32 -> {whole}", data, parts[0], 1)
        assert updated.tolist() == parts[0].tolist() * 2


@WIDTHS
def test_broadcasts_and_lanes(bits):
    vector, dtype = f"{512 // bits}xi{bits}", f"i{bits // 8}"
    values = -np.arange(1, 1 + 512 // bits, dtype=dtype)
    word = np.int32(0x12345678)
    splat = intrinsic("aie2", f"vbroadcast{bits}.I512", f"i32 -> {vector}", word)
    assert set(splat) == {word.astype(dtype)}
    name = f"vextract.broadcast{bits}.I512"
    assert set(intrinsic("aie2", name, f"{vector}, i32 -> {vector}", values, 5)) == {-6}
    for signed, expected in ((1, -6), (0, 2**bits - 6 if bits < 32 else -6)):
        name = f"vextract.elem{bits}.I512"
        assert intrinsic("aie2", name, f"{vector}, i32, i32 -> i32", values, 5, signed) == expected


def test_group_broadcasts():
    pairs = intrinsic("aie2", "vbroadcast64.I512", "2xi32 -> 16xi32", A[:8])
    assert pairs.tobytes() == bytes(range(8)) * 8
    halves = intrinsic("aie2", "vbroadcast16.bf512", "bf16 -> 32xbf16", A[2:4])
    assert halves.tobytes() == bytes([2, 3]) * 32
    for index, quarter in enumerate(A.reshape(4, 16)):
        result = intrinsic("aie2p", "vextract.broadcast128.I512", "16xi32, i32 -> 16xi32", A, index)
        assert result.tobytes() == quarter.tobytes() * 4


def flags_of(mask, lanes):
    flags = np.unpackbits(mask.view("u1"), bitorder="little").astype(bool)
    assert not flags[lanes:].any()
    return flags[:lanes].tolist()


@ISAS
@WIDTHS
@pytest.mark.parametrize("signed", [0, 1])
def test_integer_comparisons(isa, bits, signed):
    lanes = 512 // bits
    vector, mask = f"{lanes}xi{bits}", "2xi32" if bits == 8 else "i32"
    a, b = random_integers(np.random.default_rng(bits), f"{'ui'[signed]}{bits // 8}", (2, lanes))
    b[::5], a[3] = a[::5], 0
    for test, holds, extreme, value in (
        ("lt", a < b, "vmax", np.maximum(a, b)),
        ("ge", a >= b, "vmin", np.minimum(a, b)),
    ):
        operands = f"{vector}, {vector}, i32"
        result = intrinsic(isa, f"v{test}{bits}", f"{operands} -> {mask}", a, b, signed)
        assert flags_of(result, lanes) == holds.tolist()
        name = f"{extreme}.{test}{bits}"
        chosen, result = intrinsic(isa, name, f"{operands} -> {vector}, {mask}", a, b, signed)
        assert (chosen.tobytes(), flags_of(result, lanes)) == (value.tobytes(), holds.tolist())
    zeros = intrinsic(isa, f"veqz{bits}", f"{vector} -> {mask}", a)
    assert flags_of(zeros, lanes) == (a == 0).tolist()


@ISAS
@WIDTHS
def test_masked_operations(isa, bits):
    rng, lanes = np.random.default_rng(bits), 512 // bits
    vector, mask = f"{lanes}xi{bits}", "2xi32" if bits == 8 else "i32"
    a, b = random_integers(rng, f"i{bits // 8}", (2, lanes))
    flags = rng.random(lanes) < 0.5
    operands = (
        f"{vector}, {vector}, {mask} -> {vector}",
        a,
        b,
        np.packbits(flags, bitorder="little"),
    )
    np.testing.assert_array_equal(intrinsic(isa, f"vsel{bits}", *operands), np.where(flags, b, a))
    result = intrinsic(isa, f"vaddsub{bits}", *operands)
    np.testing.assert_array_equal(result, np.where(flags, a - b, a + b))


@ISAS
def test_bf16_comparisons(isa):
    a, b = np.random.default_rng(0).normal(size=(2, 32)).astype("f4")
    a[:6], b[:6] = [np.nan, 1, -0.0, 0.0, -np.inf, 2], [1, np.nan, 0.0, -0.0, np.inf, 2]
    a, b = a.astype(BF16), b.astype(BF16)
    less, at_least = a.astype("f4") < b.astype("f4"), a.astype("f4") >= b.astype("f4")
    less[2], at_least[2] = True, False  # -0 is below +0.
    for test, holds, extreme in (("lt", less, "vmax"), ("ge", at_least, "vmin")):
        mask = intrinsic(isa, f"v{test}bf16", "32xbf16, 32xbf16 -> i32", a, b)
        assert flags_of(mask, 32) == holds.tolist()
        chosen, _ = intrinsic(
            isa, f"{extreme}.{test}bf16", "32xbf16, 32xbf16 -> 32xbf16, i32", a, b
        )
        assert chosen.tobytes() == np.where(holds, b, a).tobytes()
