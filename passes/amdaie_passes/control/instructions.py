"""The instructions that the NPU's firmware executes, one class for each TXN operation.

Addresses are absolute: `column << 25 | row << 20 | offset`.
"""

from dataclasses import dataclass

from amdaie_passes.target import Direction, Tile


@dataclass(frozen=True, slots=True)
class Write:
    address: int
    value: int


@dataclass(frozen=True, slots=True)
class MaskedWrite:
    address: int
    value: int
    mask: int


@dataclass(frozen=True, slots=True)
class BlockWrite:
    address: int
    words: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class AddressPatch:
    """Put the address of byte `offset` of host buffer `buffer` into a shim BD's words 1 and 2."""

    address: int
    buffer: int
    offset: int


@dataclass(frozen=True, slots=True)
class TokenWait:
    """Take one completion token from a channel of each tile in a rectangle."""

    tile: Tile
    direction: Direction
    channel: int
    columns: int = 1
    rows: int = 1


RegisterWrite = Write | MaskedWrite | BlockWrite
"""A configuration, or CDO, consists of these."""

Instruction = RegisterWrite | AddressPatch | TokenWait
