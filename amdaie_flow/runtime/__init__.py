"""This package stores a compiled module, and runs its host part and its chains on a device."""
