"""Divides a module between the NPU and the CPU, while it is still linalg on tensors.

The recognisers of `frontend.recognize` find the kernels. This package turns each into a function of
stage `dispatch`, and puts a call in its place.
"""
