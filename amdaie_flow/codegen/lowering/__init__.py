"""From the MLIR ops of a core's body to the builder, with a module for each family of ops."""
