"""Lowers calls. Each function is compiled once, from what is true at all of its calls."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType

from amdaie_flow.binary.core_program import ENTRY
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.types import POINTER, Type
from amdaie_flow.codegen.lowering.scope import (
    ANYWHERE,
    Lowered,
    MemRef,
    Scope,
    UnsupportedError,
    llvm_type,
)
from amdaie_passes.diagnostics import OpError


@dataclass
class CallSites:
    alignments: dict[int, int] = field(default_factory=dict)
    """Each memref argument has one, by position."""
    may_alias: set[int] = field(default_factory=set)
    """These arguments may share memory with another."""


class Calls:
    def __init__(self, functions: Iterable[func.FuncOp]) -> None:
        self.functions = {function.sym_name.data: function for function in functions}
        self.sites: dict[func.FuncOp, CallSites] = {}

    def callee_of(self, op: func.CallOp) -> func.FuncOp:
        if (name := op.callee.string_value()) not in self.functions:
            raise OpError(op, f"the device has no function @{name}")
        return self.functions[name]

    def lower(self, scope: Scope, op: func.CallOp) -> None:
        callee = self.callee_of(op)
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
            if _may_overlap(one, other):
                sites.may_alias |= {first, second}
        scope.builder.call(routine_name(callee), arguments)

    def arguments_of(self, function: func.FuncOp, builder: Builder) -> list[Lowered]:
        """Return what the body of `function` may assume of the parameters of `builder`."""
        sites, arguments = self.sites[function], list(builder.function.args)
        for index, alignment in sites.alignments.items():
            pointer, storage = arguments[index], ANYWHERE
            if index not in sites.may_alias:
                pointer.add_attribute("noalias")  # Or Peano keeps each load behind every store.
                storage = frozenset({pointer})
            type = function.args[index].type
            arguments[index] = MemRef.of_type(type, Address(pointer, alignment), storage)
        return arguments


def _may_overlap(one: MemRef, other: MemRef) -> bool:
    if one.address.base is other.address.base:
        gap = other.address.displacement - one.address.displacement
        return -other.extent_bytes < gap < one.extent_bytes
    return bool(one.storage & other.storage) or (one.storage | other.storage) >= ANYWHERE


def parameter_types(function: func.FuncOp) -> list[Type]:
    types = function.function_type.inputs
    return [POINTER if isinstance(type, MemRefType) else llvm_type(type) for type in types]


def routine_name(function: func.FuncOp) -> str:
    """Add a prefix, so that it is neither the entry, a buffer, nor a function of the C library."""
    return f"{ENTRY}.{function.sym_name.data}"
