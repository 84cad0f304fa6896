"""Kernels that exist only for speed. Each equals the PyTorch operation that it stands in for."""
