"""Finds attention, however it is spelled, and makes one kernel of each.

A correction has written the fused ops out, so `recognition` knows just the eager form. `kernel`
then lays out the loops, and asks `band` and `scores` what the masks come to.
"""
