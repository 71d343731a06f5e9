"""These are the `amdaie`, `aie` and `aiex` dialects, and the parts of MLIR that xDSL lacks."""
