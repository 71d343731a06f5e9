"""What attention's cores do besides multiply: the online softmax, and unpacking a cache."""
