"""Tells the linker where to put a core's code, data, stack and buffers."""

from collections.abc import Mapping

from amdaie_passes.target.registers import CORE_WINDOWS

STACK_SYMBOL = "_sp_start_value_DM_stack"
OWN_MEMORY = next(each.memory_base for each in CORE_WINDOWS if each.columns == each.rows == 0)


def linker_script(symbols: Mapping[str, int]) -> str:
    """Buffers may take all the rest of the memory, so any data goes in the room of the stack.

    The regions are too long on purpose: `limits` has better words for an overflow than the linker.
    """
    buffers = "".join(f"{name} = {address:#x};\n" for name, address in sorted(symbols.items()))
    return f"""\
MEMORY {{
  program (RX) : ORIGIN = 0, LENGTH = {OWN_MEMORY:#x}
  data (!RX) : ORIGIN = {OWN_MEMORY:#x}, LENGTH = 0x10000
}}
ENTRY(__start)
SECTIONS {{
  .text : {{
    *crt0.o(.text*)
    _ctors_start = .;
    _init_array_start = .;
    KEEP(*(.init_array))
    _ctors_end = .;
    _init_array_end = .;
    _dtors_start = .;
    _dtors_end = .;
    *(.text*)
  }} > program
  .data : {{ *(.data*) *(.rodata*) }} > data
  .bss : {{ *(.bss*) }} > data
  .stack (NOLOAD) : ALIGN(64) {{ {STACK_SYMBOL} = .; }} > data
  .stack_sizes : {{ *(.stack_sizes) }}
  .comment : {{ *(.comment*) }}
  .symtab : {{ *(.symtab) }}
  .strtab : {{ *(.strtab) }}
  .shstrtab : {{ *(.shstrtab) }}
}}
{buffers}"""
