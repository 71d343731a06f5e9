"""Calls of outlined functions. Each is compiled once, from what is true at all of its calls."""

import itertools
import math
from dataclasses import dataclass, field

from xdsl.dialects import func
from xdsl.traits import SymbolTable

from amdaie_flow.binary.core_program import ENTRY
from amdaie_flow.codegen.lowering.control_flow import ANYWHERE
from amdaie_flow.codegen.lowering.scope import MemRef, Scope, UnsupportedError


@dataclass
class CallSites:
    alignments: dict[int, int] = field(default_factory=dict)
    """Of each memref argument, by position."""
    may_alias: set[int] = field(default_factory=set)
    """The arguments that may share memory with another."""


class Calls:
    def __init__(self) -> None:
        self.sites: dict[func.FuncOp, CallSites] = {}

    def lower(self, scope: Scope, op: func.CallOp) -> None:
        callee = callee_of(op)
        if callee.is_declaration:
            raise UnsupportedError(
                f"@{callee.sym_name.data} has no body, and object files cannot be linked in"
            )
        if op.results:
            raise UnsupportedError("a function that a core calls cannot return values")
        sites = self.sites.setdefault(callee, CallSites())
        arguments = [scope[argument] for argument in op.arguments]
        views = {index: each for index, each in enumerate(arguments) if isinstance(each, MemRef)}
        for index, view in views.items():
            known = sites.alignments.get(index, scope.builder.target.vector_alignment)
            sites.alignments[index] = math.gcd(known, view.address.alignment)
            arguments[index] = scope.builder.pointer(view.address)
        for (first, one), (second, other) in itertools.combinations(views.items(), 2):
            if one.storage & other.storage or (one.storage | other.storage) >= ANYWHERE:
                sites.may_alias |= {first, second}
        scope.builder.call(routine_name(callee), arguments)


def callee_of(op: func.CallOp) -> func.FuncOp:
    callee = SymbolTable.lookup_symbol(op, op.callee)
    if not isinstance(callee, func.FuncOp):
        raise UnsupportedError(f"the device has no function {op.callee}")
    return callee


def routine_name(function: func.FuncOp) -> str:
    """Prefixed, so that it is neither the entry, a buffer, nor a function of the C library."""
    return f"{ENTRY}.{function.sym_name.data}"
