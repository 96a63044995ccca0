import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from data.samples import options, prepared, shard, source_signature
from huggingface_hub import constants

from causalshift import CausalShiftError
from causalshift.data.builtin.downloads import PINNED
from causalshift.data.readers.signature import signature

PACS = PINNED["pacs"]
ROUTE = f"/datasets/{PACS.repository}/resolve/{PACS.revision}/{PACS.file}"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        found = self.path == ROUTE and self.server.content is not None
        self.send_response(200 if found else 404)
        self.send_header("X-Repo-Commit", PACS.revision)
        self.send_header("ETag", '"abc"')
        self.send_header("Content-Length", str(len(self.server.content) if found else 0))
        self.end_headers()
        return found

    def do_GET(self):
        if self.do_HEAD():
            self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A server on loopback with a tiny PACS, to which the hub's client is pointed as HF_ENDPOINT would."""
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        server.content = shard("p.parquet", [0, 1] * 8, domain=["photo"] * 8 + ["sketch"] * 8).read_bytes()
        monkeypatch.setitem(PINNED, "pacs", replace(PACS, sha256=hashlib.sha256(server.content).hexdigest()))
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_pacs_is_downloaded_once_and_only_by_prepare(hub):
    assert source_signature(options("pacs")) == signature([])
    assert not hub.requests
    described = prepared("pacs", holdout="all")
    assert (described["domains"], described["classes"]) == (["photo", "sketch"], ["cat", "dog"])
    assert set(hub.requests) == {ROUTE}
    hub.requests.clear()
    assert prepared("pacs", holdout="all") == described
    assert not hub.requests


def test_other_bytes_are_refused_and_not_kept(hub):
    right, hub.content = hub.content, b"a login page"
    with pytest.raises(CausalShiftError, match="does not have the SHA-256"):
        prepared("pacs")
    hub.content = right
    assert prepared("pacs")["examples"] == 16


@pytest.mark.parametrize("offline", [True, False])
def test_without_the_file_the_message_says_what_to_do(hub, monkeypatch, offline):
    hub.content = None
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    with pytest.raises(CausalShiftError, match=r"Cannot download pacs.*With no network, copy .*191 MB.*--data"):
        prepared("pacs")
