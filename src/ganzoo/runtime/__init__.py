"""The machine that a process runs on: its devices, cores, precision and ranks."""
