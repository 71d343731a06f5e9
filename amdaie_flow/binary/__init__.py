"""The files that the NPU and its driver read: TXN, CDO, PDI, xclbin and core programs."""
