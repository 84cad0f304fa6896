"""Files on the Hugging Face hub, named as hf://OWNER/REPO[/FILE]."""

import re
from pathlib import Path

from ganzoo.core.errors import UserError, first_line

HUB = "hf://"


def downloaded(key: str, address: str, usual_file: str) -> Path:
    """The file's place in the hub's own cache. A repository may end in @REVISION."""
    found = re.fullmatch(r"([\w.-]+/[\w.-]+)(?:@([^/]+))?(?:/(.*))?", address[len(HUB) :])
    if not found or ".." in re.split(r"[/@\\]", address):
        raise UserError(f"{key}={address} is not an address on the hub. Write hf://OWNER/REPO or hf://OWNER/REPO/FILE.")
    from huggingface_hub import hf_hub_download

    repository, revision, name = found[1], found[2], found[3] or usual_file
    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # the hub's client and its HTTP library have no error type in common
        raise UserError(
            f"{key}={address}: {name} could not be fetched ({first_line(error, 120)}). Check the address and the "
            "connection. A private repository needs `hf auth login`."
        ) from None
