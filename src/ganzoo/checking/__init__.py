"""What `ganzoo check` does with each model."""
