"""Divides a module between the NPU and the CPU, while it is still linalg on tensors.

`placement` has the steps in order. A new kind of kernel is a file beside `matmul`, which makes a
`Kernel`, and a line there.
"""
