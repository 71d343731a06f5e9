"""Makes kernels of the elementwise ops, row reductions and copies next to other kernels.

`recognizer` picks a tensor that must be in memory, and `region` the ops that compute it. `tracing`
writes them as one formula, `layout` finds its loops, and `kernel` its arguments.
"""
