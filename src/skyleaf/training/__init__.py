"""Networks, sampling, losses, the loop and export: the only package that imports PyTorch."""
