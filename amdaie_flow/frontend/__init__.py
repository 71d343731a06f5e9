"""From the user's file to a host module and the kernels that it calls.

`process` starts a `worker`, the only place where IREE's compiler is loaded. There `reading` makes
sense of linalg on tensors, and `partition` moves work from the host module into kernels.
"""
