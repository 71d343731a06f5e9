"""The benchmark still imports this name."""

from tests.codegen.matmuls import Matmul as Product

__all__ = ["Product"]
