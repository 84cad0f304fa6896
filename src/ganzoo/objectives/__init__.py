"""Adversarial losses and regularisers in plain PyTorch."""
