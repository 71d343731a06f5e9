"""The router: flows become nets, nets get paths, paths get lanes, and packets get arbiters."""
