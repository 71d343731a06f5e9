"""`amdaie-run --check`: holds the results of a run against a reference on the CPU."""
