"""Flash attention: its plans, their cost, and the dataflow and core programs of each."""
