"""The `amdaie`, `aie` and `aiex` dialects, and the parts of MLIR that xDSL lacks."""
