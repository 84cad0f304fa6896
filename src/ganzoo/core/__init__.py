"""What every other package builds on: errors, messages, batches, seeded draws, the registry and typed settings."""
