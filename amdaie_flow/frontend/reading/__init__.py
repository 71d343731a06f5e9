"""Reads what ops on tensors compute, however an exporter spelled them."""
