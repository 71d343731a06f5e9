"""Matrix products of blocked tiles, on the MAC intrinsics."""
