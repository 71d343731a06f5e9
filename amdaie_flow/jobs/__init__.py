"""What the commands do once their flags are parsed."""
