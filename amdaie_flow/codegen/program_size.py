"""Estimates of a program's size, for machines without Peano.

A bundle takes from 2 bytes for a no-op to 16 for all six slots, and a slot's field has 16 to 26
bits. Neither estimate has been compared with Peano's output.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

_LEAST_BYTES_PER_OPERATION = 2
_BYTES_PER_OPERATION = 3.5
_PIPELINED_COPIES = 2
"""A pipelined loop has a prologue and an epilogue, which together repeat about one trip."""
_BYTES_PER_JUMP = 16
"""With its five delay slots."""
_START_UP_BYTES = 400

_IS_FREE = re.compile(
    r"= (phi|bitcast|getelementptr|alloca|extractvalue|shufflevector|trunc) "
    r"|@llvm\.aie2\.(ext|set\.I|set\.bf|concat)"
)
_ACCESS = re.compile(r"(?:load|store) (?:volatile )?<(\d+) x (\w+)>")
_JUMP = re.compile(r"^  (br|ret|call void @main)")
_LANE_BITS = {"i8": 8, "i16": 16, "bfloat": 16, "i32": 32, "float": 32, "i64": 64}


@lru_cache(maxsize=64)
def least_program_bytes(ir: str) -> int:
    return sum(operations for operations, _, _ in _blocks(ir)) * _LEAST_BYTES_PER_OPERATION


def likely_program_bytes(ir: str) -> int:
    return _START_UP_BYTES + sum(
        round(operations * _BYTES_PER_OPERATION) * (_PIPELINED_COPIES if is_pipelined else 1)
        + jumps * _BYTES_PER_JUMP
        for operations, jumps, is_pipelined in _blocks(ir)
    )


def _blocks(ir: str) -> Iterator[tuple[int, int, bool]]:
    """Of each basic block: its machine operations, its jumps, and whether Peano pipelines it."""
    access_bits = 512 if 'triple = "aie2p"' in ir else 256
    for label, body in re.findall(r"^(\S+):\n((?:  .*\n)+)", ir, flags=re.MULTILINE):
        lines = body.splitlines()
        operations = sum(_operations(line, access_bits) for line in lines)
        is_loop = re.search(rf"label %{re.escape(label)}(,|$)", lines[-1]) is not None
        has_calls = "call void" in body
        yield operations, sum(map(bool, map(_JUMP.match, lines))), is_loop and not has_calls


def _operations(line: str, access_bits: int) -> int:
    if access := _ACCESS.search(line):
        return -(-int(access[1]) * _LANE_BITS[access[2]] // access_bits)
    return 0 if _IS_FREE.search(line) else 1
