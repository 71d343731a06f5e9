"""Passes from MLIR's spelling: `builtin.module(a, func.func(b{option=1}))`, or `--a --b=...`."""

import re
from collections import deque
from dataclasses import dataclass
from difflib import get_close_matches

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.arg_spec import parse_spec
from xdsl.utils.exceptions import ArgSpecParseError

from amdaie_passes.errors import Error
from amdaie_passes.registry import PASSES, RENAMED_PASSES
from amdaie_passes.text import context

_TOKEN = re.compile(r"[\w.-]+(?:\s*\{[^{}]*\})?|\S")


def parse_pipeline(text: str) -> list[ModulePass]:
    tokens = deque(_TOKEN.findall(text))
    if list(tokens)[:2] != [ModuleOp.name, "("]:
        raise Error(f"a pass pipeline has the form '{ModuleOp.name}(PASS, ...)'")
    tokens.popleft()
    passes = _parse_list(tokens)
    if tokens:
        raise Error(f"unexpected '{tokens[0]}' after the pass pipeline")
    return passes


def parse_flag(flag: str) -> list[ModulePass]:
    name, _, options = flag.lstrip("-").partition("=")
    return _make_passes(f"{name}{{{options}}}")


def _parse_list(tokens: deque[str]) -> list[ModulePass]:
    """Takes a list in parentheses off the front of `tokens`."""
    tokens.popleft()
    passes: list[ModulePass] = []
    while (token := _take(tokens)) != ")":
        if tokens and tokens[0] == "(":
            if context().get_optional_op(token) is None:
                raise Error(f"the pass pipeline nests under an unknown op, '{token}'")
            passes += [_Nested(token, inner) for inner in _parse_list(tokens)]
        else:
            passes += _make_passes(token)
        if (separator := _take(tokens)) == ")":
            break
        if separator != ",":
            raise Error(f"expected ',' or ')' before '{separator}' in the pass pipeline")
    return passes


def _take(tokens: deque[str]) -> str:
    if not tokens:
        raise Error("the pass pipeline lacks a ')'")
    return tokens.popleft()


def _make_passes(spec: str) -> list[ModulePass]:
    name, brace, options = (part.strip() for part in spec.partition("{"))
    return [_make_pass(each, brace + options) for each in RENAMED_PASSES.get(name, [name])]


def _make_pass(name: str, options: str) -> ModulePass:
    if name not in PASSES:
        close = get_close_matches(name, PASSES, n=1)
        advice = f"did you mean '{close[0]}'?" if close else "--help lists them"
        raise Error(f"no pass or option is called '{name}'; {advice}")
    try:
        return PASSES[name].load().from_spec(parse_spec(name + options))
    except (ArgSpecParseError, ValueError) as error:
        raise Error(f"bad options for {name}: {error}") from None


@dataclass(frozen=True)
class _Nested(ModulePass):
    """Runs `inner` on each of the module's ops called `anchor`, as if it were the only one."""

    anchor: str
    inner: ModulePass

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.inner.name)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for child in [child for child in op.ops if child.name == self.anchor]:
            if isinstance(child, ModuleOp):
                self.inner.apply(ctx, child)
                continue
            alone = ModuleOp([])
            Rewriter.insert_op(alone, InsertPoint.before(child))
            child.detach()
            alone.body.block.add_op(child)
            self.inner.apply(ctx, alone)
            Rewriter.inline_block(alone.body.block, InsertPoint.before(alone))
            Rewriter.erase_op(alone)
