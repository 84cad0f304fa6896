"""Checkpoints that others' code wrote, which are recognised by their contents and converted into ours."""

from ganzoo.published.reading import read

__all__ = ["read"]
