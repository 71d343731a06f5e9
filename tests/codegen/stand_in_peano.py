"""A stand-in for Peano's tools. It checks its arguments, and its machine code is the packed IR.

Run as a script, it needs only the standard library. `install` gives it the tools' names.
"""

import json
import lzma
import re
import struct
import sys
from pathlib import Path

_ISAS = ("aie2", "aie2p")
_NO_FOLDING = "--aie-disable-fold-imm"
_EM_AIE = 264
_HEADER_BYTES = 52 + 32


def install(
    folder,
    *,
    frame_bytes=64,
    extra_code_bytes=0,
    bytes_per_call=0,
    banner="clang version 22.0.0 (https://github.com/Xilinx/llvm-aie 0006955eb0bd)",
    can_stop_folding=True,
):
    """Make `folder` a PEANO_INSTALL_DIR. The tools list their runs in `folder / "runs"`.

    Each function's frame has `frame_bytes` besides its allocas. The code grows by
    `extra_code_bytes`, and by `bytes_per_call` for each call of an intrinsic.
    """
    folder = Path(folder)
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    settings = {
        "frame_bytes": frame_bytes,
        "extra_code_bytes": extra_code_bytes,
        "bytes_per_call": bytes_per_call,
        "--version": banner,
        "--help-hidden": "  --O  - Level\n" + f"  {_NO_FOLDING}  - Disable\n" * can_stop_folding,
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    for tool in _TOOLS:
        path = folder / "bin" / tool
        command = f'"{sys.executable}" -IS "{Path(__file__).resolve()}" "{folder}" {tool}'
        path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        path.chmod(0o755)
    return folder


def program_of(loaded):
    """The CoreProgram behind the bytes at address 0 of a core's program memory."""
    from amdaie_flow.binary.core_program import CoreProgram

    linked = _unpack(loaded)
    # The machine code does not say where the stack ends, but the first buffer bounds it.
    own = [at - 0x70000 for at in linked["symbols"].values() if at >= 0x70000]
    return CoreProgram(linked["ir"], linked["symbols"], min(own, default=0x10000))


def _unpack(code):
    return json.loads(lzma.LZMADecompressor().decompress(bytes(code)))


def _expect(condition, message):
    if not condition:
        sys.exit(f"error: {message}")


def _parse(arguments, required):
    """The input, the output, and the groups of the flags, each of which must come once."""
    _expect(arguments[-2] == "-o", "no output file")
    source, *flags = arguments[:-2]
    groups = []
    for pattern in required:
        matches = [match for flag in flags if (match := re.fullmatch(pattern, flag))]
        _expect(len(matches) == 1, f"expected one {pattern}")
        groups += matches[0].groups()
    _expect(len(flags) == len(required), f"unknown arguments among {flags}")
    return Path(source), Path(arguments[-1]), groups


def _llc(arguments, settings):
    flags = ["-O2", "--march=(.*)", "--function-sections", "--filetype=obj", "--stack-size-section"]
    if "--march=aie2" in arguments and _NO_FOLDING in settings["--help-hidden"]:
        flags.append(_NO_FOLDING)
    source, output, (isa,) = _parse(arguments, flags)
    ir = source.read_text()
    _expect(isa in _ISAS, f"invalid target '{isa}'")
    _expect(set(re.findall(r"@llvm\.(aie\w*)\.", ir)) <= {isa}, "cannot select an intrinsic")
    output.write_text(json.dumps({"isa": isa, "ir": ir}))


def _clang(arguments, settings):
    flags = [
        "--target=(.*)-none-unknown-elf",
        "-Wl,--gc-sections",
        "-Wl,--orphan-handling=(?:warn|error)",
        "-Wl,-T,(.*)",
    ]
    source, output, (isa, script) = _parse(arguments, flags)
    compiled, script = json.loads(source.read_text()), Path(script).read_text()
    _expect(compiled["isa"] == isa, "the object is for another target")
    for needed in ("ENTRY(__start)", "*crt0.o(.text*)", "_sp_start_value_DM_stack", "_ctors_end"):
        _expect(needed in script, f"the start-up code needs {needed}")
    symbols = {name: int(at, 16) for name, at in re.findall(r"^(\w+) = (0x\w+);", script, re.M)}
    for name in re.findall(r"^@(\w+) = external", compiled["ir"], re.M):
        _expect(name in symbols, f"undefined symbol: {name}")
    _expect("define void @main()" in compiled["ir"], "undefined symbol: main")
    code = lzma.compress(json.dumps({"ir": compiled["ir"], "symbols": symbols}).encode(), preset=1)
    calls = len(re.findall(r"call [^@]*@llvm", compiled["ir"]))
    size = len(code) + settings["extra_code_bytes"] + calls * settings["bytes_per_call"]
    output.write_bytes(_elf(code.ljust(size + -size % 16, b"\0")))


def _elf(code):
    identity = b"\x7fELF\x01\x01\x01".ljust(16, b"\0")
    header = struct.pack("<2H5I6H", 2, _EM_AIE, 1, 0, 52, 0, 0, 52, 32, 1, 40, 0, 0)
    segment = struct.pack("<8I", 1, _HEADER_BYTES, 0, 0, len(code), len(code), 5, 4)
    return identity + header + segment + code


def _readelf(arguments, settings):
    _expect(len(arguments) == 2 and arguments[0] == "--stack-sizes", "unknown arguments")
    ir = _unpack(Path(arguments[1]).read_bytes()[_HEADER_BYTES:])["ir"]
    print("\nStack Sizes:\n         Size     Functions")
    for name, body in re.findall(r"^define [^@]*@([\w.]+)\((.*?)^}", ir, re.M | re.S):
        allocas = sum(map(int, re.findall(r"alloca \[(\d+) x i8\]", body)))
        print(f"{settings['frame_bytes'] + allocas:13}     {name}")


_TOOLS = {"llc": _llc, "clang": _clang, "llvm-readelf": _readelf}

if __name__ == "__main__":
    home, tool, *arguments = sys.argv[1:]
    settings = json.loads(Path(home, "settings.json").read_text())
    if (tool, *arguments) in (("clang", "--version"), ("llc", "--help-hidden")):
        print(settings[arguments[0]])
        sys.exit()
    with Path(home, "runs").open("a") as runs:
        print(tool, file=runs)
    _TOOLS[tool](arguments, settings)
