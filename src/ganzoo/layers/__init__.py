"""Building blocks in plain PyTorch. Each fast layer equals a textbook form, which the tests hold."""
