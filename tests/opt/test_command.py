import io
import subprocess
import sys
import warnings
from dataclasses import dataclass
from importlib import import_module
from pkgutil import walk_packages

import pytest
from xdsl.passes import ModulePass

import amdaie_passes
from amdaie_flow.cli.opt import main
from amdaie_passes.diagnostics import describe, remark
from amdaie_passes.registry import PASSES, Entry

BAD = "bad.op"


@pytest.fixture
def opt(monkeypatch, capsys):
    def run(*arguments, text=""):
        monkeypatch.setattr(sys, "argv", ["amdaie-opt", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_help_lists_every_pass_without_the_compiler():
    command = "from amdaie_flow.cli.opt import main; main()"
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    for name, entry in PASSES.items():
        assert entry.summary
        assert f"--{name}\n" in result.stdout
        assert entry.summary in result.stdout
    imported = {line.split()[-1].split(".")[0] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"xdsl", "iree"}


def test_the_registry_has_every_pass_class():
    classes = {
        each.name: each
        for module in walk_packages(amdaie_passes.__path__, "amdaie_passes.")
        for each in vars(import_module(module.name)).values()
        if isinstance(each, type) and ModulePass in each.__mro__ and "name" in vars(each)
        if each.__module__ == module.name
    }
    assert classes == {name: e.load() for name, e in PASSES.items() if e.path.startswith(".")}


RELEASED_PASSES = """
    amdaie-plan-matmul amdaie-plan-attention amdaie-distribute-matmul amdaie-distribute-attention
    amdaie-distribute-paged-attention amdaie-send-packets amdaie-reprogram amdaie-place-objectfifos
    iree-amdaie-split-logical-objectfifos-for-connection-reuse iree-amdaie-split-logical-objectfifos
    iree-amdaie-combine-logical-objectfifos-for-connection-reuse amdaie-insert-placeholders
    amdaie-create-workgroup amdaie-share-configurations iree-amdaie-flatten-logicalobjectfifo
    amdaie-assign-channels iree-amdaie-access-to-acquire-release amdaie-legalize-dma
    amdaie-assign-buffers amdaie-assign-mailboxes amdaie-acquire-release-to-locks
    iree-amdaie-lower-to-aie amdaie-restore-functions aie-check-tiles aie-assign-lock-ids
    aie-assign-bd-ids aie-assign-buffer-addresses aie-check-memory aie-lower-cascade-flows
    aie-route-tokens aie-route-flows aie-lower-sequence aie-verify-hazards
    amdaie-expand-control-code canonicalize cse
"""


def test_the_released_pass_names_are_still_flags(opt):
    text = """module attributes {hal.executable.target = #hal.executable.target<
        "amd-aie", "amdaie-pdi-fb", {target_device = "npu1", num_cols = 1}>} {}"""
    flags = [f"--{name}" for name in RELEASED_PASSES.split()]
    code, _, timing = opt(*flags, "--mlir-timing", text=text)
    assert code == 0 and "amdaie-assign-rtp-buffers" in timing


@dataclass(frozen=True)
class Talk(ModulePass):
    name = "talk"

    remark_text: str = ""
    warnings: int = 0
    break_ir: bool = False

    def apply(self, ctx, op):
        remark(op, self.remark_text)
        for _ in range(self.warnings):
            warnings.warn(describe(op, "warning", "careful"), stacklevel=1)
        if self.break_ir:
            op.ops.first.detach()


@pytest.fixture
def talk(monkeypatch):
    monkeypatch.setitem(PASSES, Talk.name, Entry(Talk.name, f"{__name__}:Talk", ""))


@pytest.mark.parametrize(
    "passes",
    [
        '--pass-pipeline=builtin.module(talk{remark-text="a, (b)" warnings=1})',
        '--talk=remark-text="a, (b)" warnings=1',
    ],
)
def test_options_warnings_and_remarks(opt, talk, passes):
    warning = "<stdin>:1:1: warning: careful\n"
    assert opt(passes)[2] == warning
    assert opt(passes, "--remarks")[2] == f"<stdin>:1:1: remark: a, (b)\n{warning}"
    text = "module {} // expected-warning {{careful}}"
    assert opt(passes, "--verify-diagnostics", text=text)[::2] == (0, "")


def test_a_pass_that_breaks_the_ir_is_named(opt, talk):
    text = "%a = arith.constant 1 : i32\n%b = arith.addi %a, %a : i32"
    code, _, err = opt("--talk=break-ir=true", text=text)
    assert code == 1
    assert err.startswith("<stdin>:2:6: error: after talk: operand #0")


def test_version(opt):
    code, out, _ = opt("--version")
    assert (code, out.split()[0]) == (0, "amdaie-opt")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--csee"], "did you mean 'cse'"),
        (["--cse=depth=3"], "bad options for cse"),
        (["--pass-pipeline=builtin.module(cse{=})"], "bad options for cse"),
        (["--pass-pipeline=cse"], "has the form 'builtin.module("),
        (["--pass-pipeline=builtin.module(cse"], "lacks a ')'"),
        (["--pass-pipeline=builtin.module(cse cse)"], "expected ',' or ')'"),
        (["--pass-pipeline=builtin.module(cse))"], "unexpected ')'"),
        (["--pass-pipeline=builtin.module(func.fun(cse))"], "unknown op, 'func.fun'"),
        (["--pass-pipeline=builtin.module(cse)", "--cse"], "not both"),
        (["absent.mlir"], "cannot read absent.mlir"),
        (["a.mlir", "b.mlir"], "only one input"),
        (["-o", "absent/out.mlir"], "cannot write absent/out.mlir"),
    ],
)
def test_bad_arguments(opt, arguments, message):
    code, _, err = opt(*arguments)
    assert code == 1
    assert message in err


def test_binary_input(opt, tmp_path):
    (file := tmp_path / "model.mlirbc").write_bytes(b"ML\xefR")
    code, _, err = opt(file)
    assert code == 1
    assert "is not UTF-8 text" in err


def test_failure_leaves_no_output_file(opt, tmp_path):
    code, _, _ = opt("-o", tmp_path / "out.mlir", text=BAD)
    assert code == 1
    assert not list(tmp_path.iterdir())


def test_split_parts_all_run_and_keep_their_line_numbers(opt):
    text = f"{BAD}\n// -----\nmodule @good {{}}\n// -----\n  {BAD}\n"
    code, out, err = opt("--split-input-file", text=text)
    assert code == 1
    assert "module @good" in out
    assert [line.split()[0] for line in err.splitlines()] == ["<stdin>:1:1:", "<stdin>:5:3:"]


@pytest.mark.parametrize(
    "text",
    [
        BAD + " // expected-error {{unknown op}}",
        "// expected-error @+2 {{unknown op}}\n\n" + BAD,
        "// expected-error@below {{unknown op}}\n" + BAD,
        BAD + "\n// expected-error @above {{unknown op}}",
        BAD + " // expected-error-re {{unknown {{[a-z]+}} 'bad.op'}}",
    ],
)
def test_expected_diagnostics(opt, text):
    assert opt("--verify-diagnostics", text=text) == (0, "", "")


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        (BAD, ["unexpected error: unknown op"]),
        ("module {} // expected-error {{oops}}", ['expected error "oops" was not produced']),
        (BAD + " // expected-error {{unknown .p}}", ["unexpected error", "was not produced"]),
        (BAD + " // expected-error @+1 {{unknown op}}", ["unexpected error", "was not produced"]),
        (BAD + " // expected-remark {{unknown op}}", ["unexpected error", "was not produced"]),
        (BAD + " // expected-error {unknown op}", ["write this as"]),
        (BAD + " // expected-error-re {{a {{(}} b}}", ["bad regular expression"]),
    ],
)
def test_wrong_expectations(opt, text, messages):
    code, _, err = opt("--verify-diagnostics", text=text)
    assert code == 1
    for message, line in zip(messages, err.splitlines(), strict=True):
        assert message in line
