"""Stage `allocate`: give each connection its buffers, locks and channels."""
