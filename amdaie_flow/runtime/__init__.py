"""Everything that runs a compiled module: its stored form, its host part and its devices."""
