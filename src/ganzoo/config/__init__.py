"""From the command line and YAML to checked, plain values. Quick to import, so that a slip is reported at once."""

from typing import Any

Config = dict[str, Any]
