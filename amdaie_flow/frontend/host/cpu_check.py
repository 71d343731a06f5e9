"""Makes a module refuse to load on a processor that lacks an instruction of its CPU code.

The check is in the module itself, so that it also holds under IREE's own tools.
"""

import re

from iree.compiler import ir

from amdaie_flow.frontend.reading.structured import ops_in

_FAILED_PRECONDITION = 9

# IREE's runtime does not know every feature that LLVM names, and those are taken to be there.
_CHECK = """
  %known{n}, %present{n} = hal.device.query<%device : !hal.device>
      key("hal.cpu" :: "{feature}") : i1, i1 = true
  %status{n} = arith.select %present{n}, %ok, %if_absent : i32
  util.status.check_ok %status{n}, "{message}"
"""
_MESSAGE = "its CPU code needs {}, which this processor lacks; compile it again on this machine"


def add_cpu_check(module: ir.Operation) -> None:
    body = module.regions[0].blocks[0]
    targets = " ".join(str(op) for op in ops_in(body) if _is_device(op))
    lists = re.findall(r'cpu_features = "(.*?)"', targets)
    features = sorted(set(re.findall(r"\+([\w.-]+)", ",".join(lists))))
    checks = "".join(
        _CHECK.format(n=n, feature=feature, message=_MESSAGE.format(feature))
        for n, feature in enumerate(features)
    )
    if checks:
        parsed = ir.Module.parse(f"""util.initializer {{
          %first = arith.constant 0 : index
          %device = hal.devices.get %first : !hal.device
          %ok = arith.constant 0 : i32
          %failed = arith.constant {_FAILED_PRECONDITION} : i32
          // IREE looks at the processor only when it loads CPU code. Until then it reports nothing.
          %known, %has_looked = hal.device.query<%device : !hal.device>
              key("hal.cpu" :: "sse3") : i1, i1 = false
          %if_absent = arith.select %has_looked, %failed, %ok : i32
          {checks}
          util.return
        }}""")
        # It goes first, since other initializers may already run CPU code.
        parsed.body.operations[0].operation.clone(ir.InsertionPoint.at_block_begin(body))


def _is_device(op: ir.Operation) -> bool:
    return bool(op.name == "util.global" and str(op.attributes["type"].value) == "!hal.device")
