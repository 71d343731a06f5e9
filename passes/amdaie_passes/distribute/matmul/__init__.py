"""Matrix products with their elementwise tails."""
