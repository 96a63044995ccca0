"""A hub that fails is never taken for a model that lacks a file. The hub is a mock inside its own HTTP client."""

import hashlib
import sys
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants, errors
from huggingface_hub.utils import _http
from tiny_backbones import save_transformers
from tiny_texts import save_bert

from causalshift import CausalShiftError
from causalshift.config.backbone import BackboneOptions
from causalshift.networks.backbone_sources import open_backbone, open_encoder
from causalshift.networks.captions import Captioner

httpx = sys.modules[errors.HTTPError.__module__.partition(".")[0]]
NAME, COMMIT = "someone/model", "a" * 40
PROCESSOR = "preprocessor_config.json"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It serves `folder`. `faults` has a status or an exception for a file's name, or for "*"."""
    hub = SimpleNamespace(folder=tmp_path / "model", faults={}, mirror=False)

    def answer(request):
        name = request.url.path.partition("/resolve/")[2].partition("/")[2]
        if isinstance(fault := hub.faults.get(name, hub.faults.get("*")), Exception):
            raise fault
        if fault:
            return httpx.Response(fault)
        files = {file.name: file.read_bytes() for file in hub.folder.iterdir()}
        if name in files:
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(files[name]).hexdigest()}
            return httpx.Response(200, headers=headers, content=files[name])
        if request.url.path.endswith(("/tree/main", f"/tree/{COMMIT}")):
            return httpx.Response(200, json=[{"type": "file", "path": each, "size": 1, "oid": "b"} for each in files])
        if not name and "/tree/" not in request.url.path:
            return httpx.Response(200, json={"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": f} for f in files]})
        absent = {"X-Repo-Commit": COMMIT, "X-Error-Code": "EntryNotFound"}
        return httpx.Response(404, headers={} if hub.mirror and name else absent)

    monkeypatch.setattr(_http, "_GLOBAL_CLIENT", httpx.Client(transport=httpx.MockTransport(answer)))
    monkeypatch.setattr(_http.time, "sleep", lambda _: None)
    monkeypatch.setattr(_http, "close_session", lambda: None)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    return hub


def mean():
    return open_backbone(BackboneOptions(name=NAME), 48).description.mean[0]


def encoder(name=NAME):
    return open_encoder(BackboneOptions(name=name))


@pytest.mark.parametrize("fault", [503, 403, httpx.ReadTimeout("slow")], ids=str)
def test_a_processor_that_cannot_be_fetched_is_not_absent(hub, fault):
    save_transformers(hub.folder)
    hub.faults[PROCESSOR] = fault
    with pytest.raises(CausalShiftError, match=f"Cannot tell whether {NAME} has a {PROCESSOR}"):
        mean()
    constants.HF_HUB_OFFLINE = True
    with pytest.raises(CausalShiftError, match="once with a connection"):
        mean()
    constants.HF_HUB_OFFLINE, hub.faults = False, {}
    assert mean() == 0.5
    constants.HF_HUB_OFFLINE = True
    assert mean() == 0.5


@pytest.mark.parametrize("mirror", [False, True])
def test_a_404_gives_the_default_and_is_remembered(hub, mirror):
    save_transformers(hub.folder)
    (hub.folder / PROCESSOR).unlink()
    hub.mirror = mirror
    assert mean() == 0.485
    constants.HF_HUB_OFFLINE = True
    assert mean() == 0.485


@pytest.mark.skipif(not hasattr(huggingface_hub, "get_cached_repo_tree"), reason="this release keeps no list")
def test_a_model_that_was_downloaded_whole_opens_offline(hub):
    save_bert(hub.folder)
    huggingface_hub.snapshot_download(NAME)
    constants.HF_HUB_OFFLINE = True
    assert encoder().width == 16


@pytest.mark.parametrize("name", ["tokenizer_config.json", "modules.json"])
def test_nor_are_a_text_encoders_settings_absent(hub, name):
    save_bert(hub.folder)
    hub.faults[name] = 503
    with pytest.raises(CausalShiftError, match=f"has a {name}"):
        encoder()


def test_the_default_encoder_needs_no_more_files_than_it_did(hub):
    save_bert(hub.folder)
    hub.faults["modules.json"] = 503
    assert encoder("sentence-transformers/all-MiniLM-L6-v2").width == 16


@pytest.mark.parametrize("kind", ["ProxyError", "LocalProtocolError", "UnsupportedProtocol", "RemoteProtocolError"])
def test_the_clients_own_errors_become_messages(hub, kind):
    save_transformers(hub.folder)
    hub.faults["*"] = fault = getattr(httpx, kind)("refused")
    for load in (mean, encoder, lambda: Captioner(NAME)):
        with pytest.raises(CausalShiftError, match=NAME):
            load()
    hub.faults = {PROCESSOR: fault}
    with pytest.raises(CausalShiftError, match="Without a network"):
        mean()


def test_so_does_a_proxy_setting_that_the_client_refuses(hub, monkeypatch):
    monkeypatch.setattr(_http, "_GLOBAL_CLIENT", None)
    monkeypatch.setattr(_http, "_GLOBAL_CLIENT_FACTORY", lambda: httpx.Proxy("odd://proxy.invalid"))
    with pytest.raises(CausalShiftError, match=r"Unknown scheme.*HTTPS_PROXY"):
        mean()


def test_an_image_text_model_gets_its_own_scaling_or_none(hub):
    save_transformers(save_bert(hub.folder), "clip")
    hub.faults[PROCESSOR] = 503
    with pytest.raises(CausalShiftError, match=f"has a {PROCESSOR}"):
        Captioner(NAME)
    hub.faults = {}
    assert Captioner(NAME).encode(["cat"]).shape == (1, 512)
