"""Shows a report to people: on the terminal, or in a file."""
