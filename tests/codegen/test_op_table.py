import pytest

from amdaie_flow.codegen.llvm import op_table
from amdaie_flow.codegen.llvm.builder import Builder, function_type
from amdaie_flow.codegen.llvm.checker import unlisted_ops
from amdaie_flow.codegen.llvm.op_table import NotInTableError
from amdaie_flow.codegen.llvm.routine import program_text
from amdaie_flow.codegen.llvm.types import I32, vector
from amdaie_passes.target import target_named
from tests.shared import SHARED, needs_shared

WORDS = "<16 x i32>"


def _function(isa, instruction, declaration=""):
    return f"""
        target triple = "{isa}"
        {declaration}
        define void @main(ptr %p, {WORDS} %v, <16 x i1> %m, float %f) {{
          %r = {instruction}
          ret void
        }}"""


def _shuffle(lanes):
    mask = ", ".join(f"i32 {lane}" for lane in lanes)
    return f"shufflevector {WORDS} %v, {WORDS} poison, <{len(lanes)} x i32> <{mask}>"


@pytest.mark.parametrize(
    ("isa", "instruction", "is_listed"),
    [
        ("aie2", f"add {WORDS} %v, %v", True),
        ("aie2", f"mul {WORDS} %v, %v", False),
        ("aie2", f"xor {WORDS} %v, %v", False),
        ("aie2", "fmul float %f, %f", False),
        ("aie2", "mul i64 1, 2", False),
        ("aie2", f"load {WORDS}, ptr %p, align 32", True),
        ("aie2", f"load {WORDS}, ptr %p, align 4", False),
        ("aie2", "load <64 x i32>, ptr %p, align 64", False),
        ("aie2p", "load <64 x i32>, ptr %p, align 64", True),
        ("aie2p", f"select <16 x i1> %m, {WORDS} %v, {WORDS} %v", False),
        ("aie2p", _shuffle(range(8, 16)), True),
        ("aie2", _shuffle(range(8, 16)), False),
        ("aie2p", _shuffle(range(4, 12)), False),
        ("aie2p", _shuffle(range(15, -1, -1)), False),
        ("aie2p", _shuffle([0] * 16), True),
    ],
)
def test_the_checker_tells_generic_ops_apart(isa, instruction, is_listed):
    assert len(unlisted_ops(_function(isa, instruction))) == (not is_listed)


@pytest.mark.parametrize(
    ("name", "result", "is_listed"),
    [
        ("llvm.aie2.scd.read.vec", WORDS, True),
        ("llvm.aie2.scd.read.vec", "<32 x i16>", False),
        ("llvm.aie2p.scd.read.vec", WORDS, False),
        ("llvm.aie2.unheard.of", WORDS, False),
        ("scd.read.vec", WORDS, False),
    ],
)
def test_the_checker_knows_intrinsics_by_isa_and_signature(name, result, is_listed):
    ir = _function("aie2", f"call {result} @{name}(i32 1)", f"declare {result} @{name}(i32)")
    assert len(unlisted_ops(ir)) == (not is_listed)


def test_the_builder_refuses_what_the_table_lacks():
    builder = Builder(target_named("npu1"), "main")
    words = builder.load(vector(16, I32), builder.external("buffer", 64, 32))
    with pytest.raises(NotInTableError, match="no shl of <16 x i32> on aie2"):
        builder.binary("shl", words, 1)
    with pytest.raises(NotInTableError, match=r"no llvm\.aie2\.exp2"):
        builder.intrinsic("exp2", words)


def test_the_builder_leaves_nothing_for_opt():
    target = target_named("npu1")
    builder = Builder(target, "main")
    buffer = builder.external("buffer", 64, 32)
    word = builder.load(I32, buffer)
    builder.binary("sub", builder.load(I32, builder.external("unused", 4, 4)), word)
    for offset in (4, 8):
        builder.store(builder.binary("mul", word, word), buffer + offset)
    ir = program_text(target, [builder.finish()])
    assert [ir.count(text) for text in ("load", "mul", "sub", "unused")] == [1, 1, 0, 0]


def test_no_intrinsic_is_listed_twice():
    names = [(isa, row.name) for row in op_table.INTRINSICS for isa in row.isas]
    assert sorted(names) == sorted(set(names))


@needs_shared
@pytest.mark.parametrize("isa", op_table.BOTH)
def test_rows_that_cite_amds_output_are_in_it(isa):
    output = "".join(
        p.read_text() for p in (SHARED / "vendor-vectors/intrinsics" / isa).glob("*.ll")
    )
    declared = {
        line.split("@")[1].split("(")[0]: line
        for line in output.splitlines()
        if line.startswith("declare")
    }
    for row in op_table.INTRINSICS:
        name = f"llvm.{isa}.{row.name}"
        if isa in row.isas and (
            name in declared or row.evidence is op_table.Evidence.VENDOR_OUTPUT
        ):
            type = function_type(row.signature)
            ours = f"declare {type.return_type} @{name}({', '.join(map(str, type.args))})"
            assert declared.get(name, "").replace(" ", "") == ours.replace(" ", "")
