"""Runs: their folders and logs, how one is trained, and how many are."""
