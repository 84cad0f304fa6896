"""Generators, discriminators and encoders in plain PyTorch. Images are (B, C, H, W) in [-1, 1]."""
