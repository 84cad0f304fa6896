"""The LightningModules: one training loop, the families that declare its phases, and their checkpoints."""
