"""Ties the host module to the runtime, once IREE has outlined the CPU's dispatches."""
