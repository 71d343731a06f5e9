"""The corrections for the torch dialect, in which ONNX models arrive too.

A rule is a function from an op's operands to its results, written on `tensor.Tensor`.
"""
