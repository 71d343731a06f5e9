"""The rules by which Peano schedules, applied to a graph of machine ops."""
