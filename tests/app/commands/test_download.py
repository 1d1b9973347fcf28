"""`phonebeam download`, against a stand-in for the Hub on this computer."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from phonebeam import Decoder
from saved_models import doubtful_frames, write_saved_model
from toy import clean, write_model

pytestmark = pytest.mark.slow

COMMIT = "a" * 40


@pytest.fixture
def line():
    """What becomes of the LM's bytes on their way."""
    return SimpleNamespace(asked=[], spoil=lambda body: body)


@pytest.fixture
def download(tmp_path, line):
    source = write_model(tmp_path / "source", {"go": "G OW"})
    files = {path.name: path.read_bytes() for path in source.iterdir()}
    files["5gram_pruned.bin"] = files.pop("lm.arpa")
    sizes = {name: len(data) for name, data in files.items()} | {"5gram_unpruned.bin": 50_000_000_000}
    mixed = {"lm1.arpa": files["5gram_pruned.bin"], "lm2.arpa": files["5gram_pruned.bin"]}
    mixed |= {"mixture.yaml": b"lm1.arpa: 1\nlm2.arpa: 3\n"} | {n: d for n, d in files.items() if n.endswith(".txt")}
    repositories = {"nckcard/phoneme-lm-5gram": sizes, "mine/mixed": {name: len(data) for name, data in mixed.items()}}
    saved = write_saved_model(tmp_path / "saved")
    repositories["mine/saved"] = {
        path.relative_to(saved).as_posix(): path.stat().st_size for path in saved.rglob("*.*")
    }
    files |= mixed | {path.name: path.read_bytes() for path in saved.rglob("*.*")}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            repository = self.path.removeprefix("/api/models/").partition("?")[0]
            if repository in repositories:
                siblings = [{"rfilename": name, "size": size} for name, size in repositories[repository].items()]
                sha256 = hashlib.sha256(files["5gram_pruned.bin"]).hexdigest()
                for file in (file for file in siblings if file["rfilename"] == "5gram_pruned.bin"):
                    file["lfs"] = {"size": file["size"], "sha256": sha256, "pointerSize": 1}
                body = json.dumps({"id": repository, "sha": COMMIT, "siblings": siblings}).encode()
            else:
                body = files.get(self.path.rpartition("/")[2])
            first = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
            self.send_response(404 if body is None else 206 if "Range" in self.headers else 200)
            body = body and body[first:]
            self.send_header("Content-Length", str(len(body or b"")))
            self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body or b""

        def do_GET(self):
            body = self.do_HEAD()
            if self.path.endswith(".bin"):
                line.asked.append(self.headers["Range"])
                body = line.spoil(body)
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever).start()
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hf")}
        variables |= {"HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1"}
        yield lambda *arguments: subprocess.run(
            [Path(sys.executable).with_name("phonebeam"), "download", *arguments, "--output", tmp_path / "model"],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        server.shutdown()


def test_the_size_comes_first_and_the_folder_loads(download, tmp_path):
    large = download("5gram")
    assert large.returncode == 1 and "50.0GB  5gram_unpruned.bin" in large.stderr and "--yes" in large.stderr
    assert not (tmp_path / "model").exists()
    assert download("5gram-pruned").returncode == 0
    decoder = Decoder.load(tmp_path / "model")
    assert decoder.decode(clean(decoder, "G OW")).text == "go"
    (tmp_path / "model" / "lexicon.txt").write_text("mine G OW\n")
    assert "lexicon.txt exists, and differs" in download("5gram-pruned").stderr
    assert "Cannot download no/such" in download("no/such").stderr


def test_a_mixture_comes_with_all_its_parts(download, tmp_path):
    assert download("mine/mixed").returncode == 0
    assert Decoder.load(tmp_path / "model").model.ngram.path.name == "mixture.yaml"


def test_a_transformers_model_comes_with_its_lm_folder(download, tmp_path):
    assert download("mine/saved").returncode == 0
    assert Decoder.load(tmp_path / "model").decode(doubtful_frames()).text == "go home"


def test_it_goes_on_after_dropped_connections_and_a_kill(download, line, tmp_path):
    def drop_twice_then_kill(body):
        if len(line.asked) == 3:
            children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
            next(child for child in children if "download" in child.cmdline()).kill()
            return b""
        return body[:20]

    line.spoil = drop_twice_then_kill
    assert download("5gram-pruned").returncode == -9
    line.spoil = lambda body: body
    assert download("5gram-pruned").returncode == 0
    assert [asked.partition("-")[0] for asked in line.asked] == ["bytes=0", "bytes=20", "bytes=40", "bytes=40"]
    assert (tmp_path / "model/5gram_pruned.bin").read_bytes() == (tmp_path / "source/lm.arpa").read_bytes()
    assert len(list((tmp_path / "model").iterdir())) == 3


def test_a_file_that_arrives_damaged_is_not_kept(download, line, tmp_path):
    line.spoil = bytes.upper
    assert "arrived damaged" in download("5gram-pruned").stderr
    assert not any(path.stat().st_size for path in (tmp_path / "model").iterdir())
