"""hf:// addresses, against a hub that the test serves itself, and the model card's metadata."""

import os
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from support import finish, ganzoo_command, pixels, refusal, spawn

import ganzoo


class _Hub(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", '"1"')
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_an_export_is_sampled_from_the_hub(trained):
    ganzoo_command("export", f"run={trained}", "onnx=false", "out=me/bikes/resolve/main")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": "hub", "NO_PROXY": "127.0.0.1"}
        hub |= {"HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_HUB_DOWNLOAD_TIMEOUT": "1500000000"}  # as good as for ever
        options = {"launcher": (sys.executable, "-m", "ganzoo.sample"), "env": os.environ | hub}
        finish(spawn("run=hf://me/bikes", "n=1", "out=drawn", **options))
        missing = finish(spawn("run=hf://me/bikes/other.pkl", **options), code=1)
        server.shutdown()
    assert torch.equal(pixels("drawn/000000.png"), ganzoo.load(trained).sample(1)[0])
    assert "other.pkl could not be fetched" in missing and "Traceback" not in missing


@pytest.mark.parametrize("address", ["hf://", "hf://me", "hf://me/bikes/../../other", "hf://me bikes/x"])
def test_a_malformed_address_is_refused(address):
    assert "Write hf://OWNER/REPO" in refusal("sample", f"run={address}")


def test_the_model_card_has_the_hubs_metadata(trained):
    ganzoo_command("export", f"run={trained}", "onnx=false", "out=exported")
    card = ModelCard(Path("exported/README.md").read_text())
    assert (card.data.library_name, card.data.pipeline_tag) == ("ganzoo", "unconditional-image-generation")
    assert card.data.license is None and card.text.strip().startswith("# bigbigan")
