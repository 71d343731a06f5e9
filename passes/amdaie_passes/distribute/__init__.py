"""Stage `distribute`: choose a plan, and spread each kernel over the array."""
