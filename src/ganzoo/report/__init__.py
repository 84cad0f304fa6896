"""The comparison of runs. It reads their folders, and imports torch only to rescore."""
