"""Stage `connect`: turn copies into connections that the tiles have channels for."""
