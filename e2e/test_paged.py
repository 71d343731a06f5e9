"""Prefill from a paged cache: the Python op and the external function, to numbers."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from amdaie_flow import DeviceBuffer, Error, compiler, ops
from amdaie_flow.options import Options
from e2e.attentions import mean_error
from e2e.harness import npu_rows, relative_error
from e2e.prefills import BF16, CACHE, REQUIRED, Prefill, calling_module
from e2e.test_corpus import CASES, REFERENCES, draw

SMALL = Prefill((20,), (40,), query_heads=2, key_heads=1)
"""Tests of the Python op share this geometry, and so one compile."""
SLOW = pytest.mark.slow


def check(result, want, mean=0.01):
    (got,) = result.outputs
    assert mean_error(got, want) < mean
    assert relative_error(got, want) < 2 * mean


@pytest.fixture
def prefill(bench):
    return lambda *args, **named: ops.paged_prefill(*args, **named, device=bench.device)


@pytest.mark.sampled
@pytest.mark.parametrize("name", [n for n, c in CASES.items() if c["kind"] == "paged-attention"])
def test_the_op_is_what_the_torch_programs_spell_out(prefill, name):
    case = CASES[name]
    inputs = draw(case, [spec["shape"] for spec in case["inputs"]])
    result = prefill(*inputs)
    assert result.outputs[0].dtype == BF16
    assert relative_error(result.outputs[0], REFERENCES[name](*inputs)) <= case["tolerance"]
    (row,) = result.report["dispatches"]
    assert (row["kind"], row["connections"]) == ("paged-attention", "combine")
    assert (row["macs"], row["staged_bytes"]) == (case["macs"], 0)


def test_the_cache_travels_packed_and_once(bench, prefill):
    def traffic(prefix):
        arguments, _ = Prefill((32,), (prefix,), width=256, blocks=(4, 1)).draw()
        return bench.counted(prefill(**arguments).report["dispatches"][0], "ddr_bytes")

    # Each key head has a stream of its own here, on which the other's scales come along.
    codes, scales = 2 * 128, 2 * (4 + 1)
    assert traffic(128) - traffic(0) == 128 * 2 * (codes + 2 * scales)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("target", "array", "case"),
    [
        # Scales that no word holds apart, and pages that tiles straddle.
        ("npu1", "3x2", Prefill((5, 0, 37), (0, 17, 100), 9, 3, 128, 48, (3, 4), (1, 2))),
        # Scales in pairs of heads, and a scale that the softmax cannot apply.
        ("npu2", "1x2", Prefill((1, 70), (65, 16), 4, 4, 64, 32, (4, 3), scale=-0.1)),
        # More queries than the array holds, and results from two columns.
        ("npu2", "2x2", Prefill((35,), (33,), 8, 2, 256, 16, (3, 3), (4, 4))),
        ("npu1", "1x4", Prefill((150,), (200,), 1, 1, 64, 128)),
    ],
)
@pytest.mark.parametrize("interleaved", [False, True])
def test_formats_and_ragged_batches(bench, target, array, case, interleaved):
    arguments, want = case.draw()
    text, inputs = calling_module(arguments, case.scale, interleaved)
    result = bench.run(bench.compile(text, target, array=array), inputs, seeds=[1])
    check(result, want)
    assert npu_rows(result.report)[0]["staged_bytes"] == 0


@pytest.mark.parametrize(
    ("target", "plan"),
    [
        # A core has a row to spare, and each wave takes half of the key heads.
        ("npu1", "m=16,key_heads=2,folded_heads=3,kv_splits=2,q_cores=1"),
        pytest.param("npu2", "m=32,n=32,key_heads=4,folded_heads=3", marks=pytest.mark.slow),
    ],
)
def test_query_heads_share_a_core_and_key_heads_a_page(bench, target, plan):
    arguments, want = Prefill((13, 1), (21, 70), 12, 4, bits=(3, 4)).draw()
    text, inputs = calling_module(arguments)
    plan = ",".join(f"paged.{each}" for each in plan.split(","))
    check(bench.run(bench.compile(text, target, array="2x2", plan=plan), inputs, seeds=[1]), want)


@pytest.mark.parametrize(
    ("target", "array", "case", "plan"),
    [
        # Each column is a team of four, with a key head and streams of its own.
        ("npu1", "4x2", Prefill((37,), (150,), width=128, blocks=(2, 1)), "q_groups=2,team=4"),
        # Two teams lie in one column, and one member of each has no query.
        pytest.param(
            "npu2", "4x1", Prefill((1,), (99,), bits=(3, 4)), "key_heads=2,team=2", marks=SLOW
        ),
    ],
)
def test_a_team_unpacks_a_tile_between_them(bench, target, array, case, plan):
    arguments, want = case.draw()
    text, inputs = calling_module(arguments, interleaved=True)
    plan = ",".join(f"paged.{each}" for each in plan.split(","))
    check(bench.run(bench.compile(text, target, array=array, plan=plan), inputs), want)


def test_pages_are_read_in_pairs_however_the_table_orders_them(bench):
    arguments, _ = replace(SMALL, chunks=(2,), prefixes=(16 * 9,)).draw()
    arguments["prefix_length"][:] = 16 * 9 - 5
    used = np.sort(arguments["block_table"][0, :9])
    program = bench.compile(calling_module(arguments)[0], array="1x1", plan="paged.n=32")
    for pages in (used, used[::-1], used[[3, 3, 0, 8, 8, 8, 1, 0, 1]], np.roll(used, 4)):
        arguments["block_table"][0, :9] = pages
        required = [np.nan_to_num(arguments[name].astype(float)) for name in REQUIRED]
        inputs = calling_module(arguments | {"v_codebook": arguments["codebook"]})[1]
        want = REFERENCES["paged_prefill_q4_sdpa_bf16"](*required[:8], pages, required[9])
        check(program.run("main", inputs, device=bench.device), want)


def test_steps_of_decode_patch_their_table_and_length_in(prefill, monkeypatch):
    def step(prefix, **changes):
        arguments, want = replace(SMALL, chunks=(1,), prefixes=(prefix,)).draw(seed=prefix)
        arguments["block_table"] = np.pad(arguments["block_table"], [(0, 0), (0, 60)])[:, :60]
        for name in CACHE:
            arguments[name] = np.resize(arguments[name], (64, *arguments[name].shape[1:]))
        check(prefill(**arguments | changes), want)

    step(562)
    step(563)
    with monkeypatch.context() as patched:
        patched.delattr("amdaie_flow.runtime.kernels.unrolled")
        patched.delattr("amdaie_flow.runtime.stream.issue")
        for prefix in (564, 547, 576):
            step(prefix)
    with pytest.raises(Error, match=re.escape("block_table[0, 1] is 64, but must be from 0 to 63")):
        step(565, block_table=np.array([[0, 64, *range(58)]], np.int32))
    step(900)


def test_one_compile_serves_every_length_and_table(prefill, monkeypatch):
    prefill(**SMALL.draw()[0])
    monkeypatch.delattr(compiler, "build")
    lengths = [((2,), (0,)), ((33,), (16,)), ((33,), (16,)), ((0, 3, 0), (5, 129, 0))]
    for seed, (chunks, prefixes) in enumerate(lengths):
        arguments, want = replace(SMALL, chunks=chunks, prefixes=prefixes).draw(seed)
        check(prefill(**arguments), want)


@pytest.mark.slow
def test_a_long_chunk_reads_the_cache_once_too(bench, prefill):
    def traffic(prefix):
        arguments, want = replace(SMALL, chunks=(300,), prefixes=(prefix,)).draw()
        check(result := prefill(**arguments), want)
        return bench.counted(result.report["dispatches"][0], "ddr_bytes")

    assert traffic(128) - traffic(0) < 128 * SMALL.width * 1.1


def test_plain_numbers_and_an_empty_cache(prefill):
    arguments, want = replace(SMALL, prefixes=(0,)).draw()
    arguments |= {name: arguments[name][:0] for name in CACHE}
    check(prefill(**arguments | {"block_table": [], "prefix_length": 0}), want)


def test_a_table_for_millions_of_tokens_takes_a_submission_for_each_pass(bench, prefill):
    arguments, want = replace(SMALL, chunks=(0, 3, 0, 2), prefixes=(0, 20, 0, 1)).draw()
    wide = np.pad(arguments["block_table"], [(0, 0), (0, 1 << 17)])
    results = [prefill(**arguments), prefill(**arguments | {"block_table": wide})]
    check(results[1], want)
    one, several = (
        bench.counted(each.report, "total_cycles") - each.report["dispatches"][0]["cycles"]
        for each in results
    )
    assert several == 4 * one


def test_no_tokens(prefill):
    arguments, want = replace(SMALL, chunks=(0,)).draw()
    assert prefill(**arguments).outputs[0].shape == want.shape


def test_a_sequence_never_sees_another(prefill):
    arguments, want = replace(SMALL, chunks=(3, 5, 3), prefixes=(9, 9, 9)).draw()
    for name in "qkv":
        arguments[name][3:8] = np.nan
    (got,) = prefill(**arguments).outputs
    others = [0, 1, 2, 8, 9, 10]
    assert mean_error(got[others], want[others]) < 0.01


@pytest.mark.parametrize("on_device", [DeviceBuffer.together, ops.paged_cache])
def test_a_cache_on_the_device_is_updated_in_place(prefill, on_device):
    cache = dict(zip(CACHE, on_device(*map(SMALL.draw()[0].get, CACHE)), strict=True))
    for seed in (1, 2):
        arguments, want = SMALL.draw(seed)
        for page in arguments["block_table"][0, :-1]:
            for name, buffer in cache.items():
                buffer[page] = arguments[name][page]
        everything = {name: DeviceBuffer(array) for name, array in arguments.items()}
        check(prefill(**(arguments if seed == 1 else everything) | cache), want)


def test_a_layer_of_an_interleaved_cache_is_read_where_it_lies(bench, prefill):
    (other, _), (arguments, want) = (replace(SMALL, prefixes=(900,)).draw(seed) for seed in (0, 1))
    layers = ops.paged_cache(*(np.stack([other[name], arguments[name]]) for name in CACHE))
    separate = prefill(**arguments)
    result = prefill(**arguments | {name: x[1] for name, x in zip(CACHE, layers, strict=True)})
    check(result, want)
    saved = separate.report["host_copied_bytes"] - result.report["host_copied_bytes"]
    assert saved > sum(arguments[name].nbytes for name in CACHE) // 2


def test_views_of_an_interleaved_cache_in_other_roles_are_taken_as_they_are(prefill):
    arguments, want = SMALL.draw()
    v_codes, k_codes, k_scales, v_scales = ops.paged_cache(
        *map(arguments.get, ("v_codes", "k_codes", "k_scales", "v_scales"))
    )
    cache = dict(zip(CACHE, (k_codes, v_codes, k_scales, v_scales), strict=True))
    check(prefill(**arguments | cache), want)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"block_table": [[0, 1, 7], [0, 0, 0]]},
            "block_table[0, 2] is 7, but must be from 0 to 6",
        ),
        ({"block_table": [[0, 1, 2], [-1, 0, 0]]}, "block_table[1, 0] is -1"),
        ({"block_table": [[0, 1, 2], [1 << 32, 0, 0]]}, "block_table[1, 0] is 2147483647"),
        ({"prefix_length": [40, 65]}, "prefix_length[1] is 65, but must be from 0 to 64"),
        ({"prefix_length": [-1, 0]}, "prefix_length[0] is -1"),
        ({"query_starts": [1, 4, 9]}, "query_starts[0] is 1, but must be 0"),
        ({"query_starts": [0, 4, 8]}, "query_starts[2] is 8, but must be 9"),
        ({"query_starts": [0, 10, 9]}, "query_starts[1] is 10, but must be from 0 to 9"),
    ],
)
def test_bad_values_stop_the_call_before_anything_runs(prefill, monkeypatch, change, message):
    arguments, _ = replace(SMALL, chunks=(4, 5), prefixes=(40, 1)).draw()
    monkeypatch.delattr("amdaie_flow.runtime.emulated.EmulatedDevice.execute")
    with pytest.raises(Error, match=re.escape(message)):
        prefill(**arguments | change)


def test_f16_is_rounded_under_fast(bench):
    arguments, want = SMALL.draw()
    text, inputs = calling_module(arguments | {n: arguments[n].astype(np.float16) for n in "qkv"})
    result = bench.run(bench.compile(text, "npu2", array="1x2", precision="fast"), inputs, seeds=())
    assert result.outputs[0].dtype == np.float16
    check(result, want, mean=0.04)


def test_two_layers_inside_a_torch_model(bench):
    arguments, _ = SMALL.draw()
    arguments["block_table"] = arguments["block_table"][0]
    inputs = [arguments[name] for name in REQUIRED]
    elements = {BF16: "bf16", np.uint8: "ui8", np.int32: "si32"}
    types = [f"!torch.vtensor<{list(a.shape)},{elements[a.dtype.type]}>" for a in inputs]
    types = [each.replace(" ", "") for each in types]
    signature, rest = f"({', '.join(types)}) -> {types[0]}", ", %".join(REQUIRED[1:])
    model = f"""
func.func private @amdaie_flow.paged_prefill_0{signature} attributes {{scale = 0.25 : f32}}
func.func @main({", ".join(map("%{}: {}".format, REQUIRED, types))}) -> {types[0]} {{
  %0 = call @amdaie_flow.paged_prefill_0(%q, %{rest}) : {signature}
  %1 = torch.aten.neg %0 : {types[0]} -> {types[0]}
  %2 = call @amdaie_flow.paged_prefill_0(%1, %{rest}) : {signature}
  return %2 : {types[0]}
}}"""
    result = bench.run(bench.compile(model, array="1x2"), inputs, seeds=())

    reference = REFERENCES["paged_prefill_q4_sdpa_bf16"]
    q, *others = (np.nan_to_num(each.astype(float)) for each in inputs)
    check(result, reference(-2 * reference(2 * q, *others), *others))
    first, between, last = result.report["dispatches"]
    assert (between["kind"], first["configuration"]) == ("rowwise", last["configuration"])


def test_the_largest_program_fits_a_core(bench):
    """It has two formats, a team, a merge, and npu2's long loops for exact products."""
    text, _ = calling_module(Prefill((32,), (40,), 2, 1, 128, bits=(3, 4)).draw()[0])
    plan = "paged.m=16,paged.n=32,paged.team=4,paged.kv_splits=2"
    (configuration,) = bench.compile(
        text, "npu2", array="4x2", plan=plan
    )._executable.configurations
    assert max(core.code_bytes for core in configuration.cores.values()) <= 16 * 1024


def test_the_documented_module(bench):
    page = (Path(__file__).parents[1] / "docs" / "paged-attention.md").read_text()
    program = bench.compile(re.search(r"```mlir\n(.*?)```", page, re.S)[1], array="1x1")
    arguments, want = Prefill((7,), (21,), width=128, scale=0.088, one_codebook=True).draw()
    arguments["block_table"] = arguments["block_table"][0]
    inputs = [arguments[name] for name in REQUIRED]
    check(bench.run(program, inputs, seeds=()), want)


def test_each_stage_resumes_from_its_text(tmp_path):
    (path := tmp_path / "model.mlir").write_text(calling_module(SMALL.draw()[0])[0])
    options = Options("npu1", array="1x1")
    whole = compiler.build_to(path, "aie", options)
    for stage in ("dispatch", "distribute", "connect", "allocate", "aie"):
        path.write_text(compiler.build_to(path, stage, options))
    unnamed = [re.sub(r"%[\w.]+", "%", text) for text in (path.read_text(), whole)]
    assert unnamed[0] == unnamed[1]


def test_a_bad_call_is_refused_at_its_line(bench):
    arguments, _ = SMALL.draw()
    text, _ = calling_module(arguments | {"v": arguments["v"][1:]})
    with pytest.raises(
        Error, match=r"model.mlir:4:.*v and q disagree about the tokens: 19 against"
    ):
        bench.compile(text)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        (
            "k_blocks = 2, v_blocks = 2",
            "cache has 132 bytes for each head, but with 2 and 2 scales",
        ),
        ("k_blocks = 3", "k_scales has 3 scales for each head"),
        ('k_blocks = "one"', 'k_blocks must be an integer, not "one"'),
    ],
)
def test_an_interleaved_cache_must_agree_with_its_attributes(bench, attributes, message):
    text, _ = calling_module(replace(SMALL, width=128).draw()[0], interleaved=True)
    with pytest.raises(Error, match=message):
        bench.compile(text.replace("k_blocks = 1, v_blocks = 1", attributes))


@pytest.mark.parametrize("interleaved", [False, True])
def test_the_cpu_version_attends_as_the_op_does(tmp_path, interleaved):
    case = Prefill((3, 0, 9), (37, 5, 0), width=128, bits=(4, 3), blocks=(2, 1))
    arguments, expected = case.draw()
    text, inputs = calling_module(arguments, interleaved=interleaved)
    (path := tmp_path / "model.mlir").write_text(text)
    program = compiler.build_for_cpu(path, Options("npu1"), widen=True)
    (got,) = program.run("main", inputs).outputs
    assert relative_error(got, expected) < 2**-8


@pytest.mark.slow
@pytest.mark.parametrize("interleaved", [False, True])
def test_check_draws_valid_tables(tmp_path, interleaved):
    text, _ = calling_module(SMALL.draw()[0], interleaved=interleaved)
    (path := tmp_path / "model.mlir").write_text(text)
    command = [Path(sys.executable).with_name("amdaie-run"), path, "--target=npu1", "--check"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "matches" in done.stdout + done.stderr
