"""The HTML report: one page that needs no script, no network and no other file."""
