"""The online softmax between attention's two products: the `amdaie.softmax` ops."""
