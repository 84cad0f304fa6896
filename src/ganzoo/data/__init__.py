"""Image sources, the decode-once cache, and the data module."""
