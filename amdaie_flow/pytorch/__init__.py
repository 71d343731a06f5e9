"""Takes models straight from PyTorch. Only this package and `generation` import torch."""
