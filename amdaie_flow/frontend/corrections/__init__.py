"""The rewrites that make up for what IREE 3.14 refuses or gets wrong. None is for speed.

`pipeline` lists them in order. Each file's docstring says when its rewrite holds.
"""
