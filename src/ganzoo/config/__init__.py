"""From YAML and overrides to plain values. It imports no torch, so that a slip is reported at once."""
