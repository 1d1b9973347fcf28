import http.client
import json
import os
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from phonebeam_app.web.server import running
from phonebeam_app.web.state import limits
from toy import write_model


def request(address, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"} | headers)
    response = connection.getresponse()
    return response.status, response.read()


def test_it_answers_only_to_its_own_name_and_refuses_large_requests(app):
    assert app.address.startswith("http://127.0.0.1:")
    status, config = request(app.address, "GET", "/config")
    assert status == 200 and json.loads(config)["analytics_enabled"] is False
    assert json.loads(request(app.address, "GET", "/gradio_api/info")[1])["named_endpoints"] == {}
    assert request(app.address, "GET", "/config", Host="renamed.test")[0] == 400
    assert request(app.address, "POST", "/gradio_api/component_server", {"data": "x" * 4_001_000})[0] == 413


def test_an_idle_visitor_keeps_the_transcript_and_a_closed_one_nothing(tab, app, tmp_path):
    tab.type_sentence("thank you")
    expect(tab.lines).to_have_count(1)
    tab.show("Upload")
    tab.open_panel("Your own model")
    tab.upload("Upload a model", *write_model(tmp_path / "model", {"go": "G OW"}).iterdir())
    expect(tab["#upload-status"]).to_contain_text("Ready")
    visitor = app.visitors.get(tab.key)
    uploads = Path(os.environ["GRADIO_TEMP_DIR"])
    assert list(uploads.rglob("lm.arpa"))
    visitor.active -= limits.IDLE_SECONDS + 1
    app.visitors.tidy(time.monotonic())
    assert not list(uploads.rglob("lm.arpa")) and visitor.transcript
    tab.page.close()
    for _ in range(400):
        if visitor.is_closing:
            break
        time.sleep(0.1)
    app.visitors.tidy(time.monotonic() + limits.CLOSED_SECONDS + 1)
    assert visitor not in app.visitors


@pytest.fixture
def hosted(english, transcriber, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "someone/phonebeam")
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")  # so that it is put back afterwards
    with running(english) as (address, studio):
        studio.models.transcribers["accurate"]._loaded.append(transcriber)
        yield address


def labels(components):
    return {component["props"].get("label") for component in components}


def test_a_hosted_app_offers_no_path_model_name_or_microphone(app, open_tab, hosted, tmp_path):
    tab = open_tab(hosted)
    components = json.loads(request(hosted, "GET", "/config")[1])["components"]
    local_only = {"Model name or folder", "Or a model folder on this computer", "Redis"}
    assert local_only <= labels(json.loads(request(app.address, "GET", "/config")[1])["components"])
    assert local_only.isdisjoint(labels(components))
    expect(tab["[data-source=server]"]).to_have_count(0)
    live = next(component["id"] for component in components if component["props"].get("elem_id") == "live")
    chunk = {"key": tab.key, "name": "x", "number": 0, "rate": 16_000, "pcm": "", "last": False}
    for changes, message in (
        ({"servers_microphone": True}, "not for visitors"),
        ({"servers_microphone": False, "pcm": "AAAA" * 60_000}, "5 s of audio"),
        ({"servers_microphone": False, "rate": "fast"}, "cannot read"),
    ):
        body = {"session_hash": "x", "component_id": live, "fn_name": "hear", "data": chunk | changes}
        assert message in json.loads(request(hosted, "POST", "/gradio_api/component_server", body)[1])["message"]
    (tmp_path / "lm.arpa").write_bytes(b"mmap lm http")
    tab.show("Upload")
    tab.open_panel("Your own model")
    tab.upload("Upload a model", tmp_path / "lm.arpa")
    tab.alerts("only as a plain ARPA")
