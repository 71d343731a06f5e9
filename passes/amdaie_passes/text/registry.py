"""Our text may use these dialects. Each is imported when the parser first meets it."""

from functools import partial
from pkgutil import resolve_name

from xdsl.context import Context
from xdsl.dialects.builtin import UnregisteredAttr

_DIALECTS = {
    "affine": "xdsl.dialects.affine:Affine",
    "aie": "amdaie_passes.dialects.aie:AIE",
    "aiex": "amdaie_passes.dialects.aiex:AIEX",
    "amdaie": "amdaie_passes.dialects.amdaie:AMDAIE",
    "arith": "xdsl.dialects.arith:Arith",
    "builtin": "xdsl.dialects.builtin:Builtin",
    "cf": "xdsl.dialects.cf:Cf",
    "func": "xdsl.dialects.func:Func",
    "hal": "amdaie_passes.dialects.hal:HAL",
    "linalg": "xdsl.dialects.linalg:Linalg",
    "math": "amdaie_passes.dialects.math:MATH",
    "memref": "xdsl.dialects.memref:MemRef",
    "scf": "amdaie_passes.dialects.scf:SCF",
    "tl": "amdaie_passes.dialects.tl:TL",
    "vector": "xdsl.dialects.vector:Vector",
}

# IREE leaves these on its IR. No pass of ours reads them, so they are carried along as text.
_OPAQUE_ATTRIBUTES = {
    name: UnregisteredAttr.with_name_and_type(name, is_type=False)
    for name in (
        "gpu.block",
        "gpu.thread",
        "hal.pipeline.binding",
        "hal.pipeline.layout",
        "iree_codegen.translation_info",
    )
}


def context() -> Context:
    result = Context()
    for name, path in _DIALECTS.items():
        result.register_dialect(name, partial(resolve_name, path))
    result._loaded_attrs.update(_OPAQUE_ATTRIBUTES)
    return result
