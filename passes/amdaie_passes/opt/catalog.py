"""Every pass by name, read from the source so that listing them imports neither them nor xDSL.

A pass is a class that derives from `ModulePass` and sets `name`. The first line of its docstring,
or else of its module's, is its summary.
"""

import ast
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parents[1]


class Entry(NamedTuple):
    summary: str
    path: str
    """`module:Class`, for `pkgutil.resolve_name`."""


_FROM_XDSL = {
    "canonicalize": Entry(
        "Fold constants and simplify ops.", "xdsl.transforms.canonicalize:CanonicalizePass"
    ),
    "cse": Entry(
        "Merge equal ops that have no side effects.",
        "xdsl.transforms.common_subexpression_elimination:CommonSubexpressionElimination",
    ),
}


@cache
def catalog() -> Mapping[str, Entry]:
    ours = dict(entry for file in _PACKAGE.rglob("*.py") for entry in _passes_in(file))
    return dict(sorted({**ours, **_FROM_XDSL}.items()))


def _passes_in(file: Path) -> Iterator[tuple[str, Entry]]:
    source = file.read_text(encoding="utf-8")
    if "(ModulePass):" not in source:
        return
    module = ".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts)
    tree = ast.parse(source)
    for node in tree.body:
        match node:
            case ast.ClassDef(bases=[ast.Name("ModulePass")]) if name := _name_of(node):
                docstring = ast.get_docstring(node) or ast.get_docstring(tree) or ""
                path = f"{module.removesuffix('.__init__')}:{node.name}"
                yield name, Entry(docstring.partition("\n")[0], path)


def _name_of(node: ast.ClassDef) -> str | None:
    for statement in node.body:
        match statement:
            case ast.Assign([ast.Name("name")], ast.Constant(str(name))):
                return name
    return None
