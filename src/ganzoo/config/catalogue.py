"""The options of each config group, read without Hydra."""

from importlib.resources import files


def options(group: str) -> dict[str, str]:
    """Each option's name, with the line that describes it: the first comment of its file."""
    found = {}
    for file in sorted((files("ganzoo.conf") / group).iterdir(), key=lambda file: file.name):
        if file.name.endswith(".yaml"):
            comments = (line[2:] for line in file.read_text("utf-8").splitlines() if line.startswith("# "))
            found[file.name.removesuffix(".yaml")] = next((line for line in comments if line[0] != "@"), "")
    return found
