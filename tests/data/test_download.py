import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kgalign import KgalignError
from kgalign.data.download import Remote, checksum, fetch

CONTENT = b"0\t0\t1\n" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(404 if "missing" in self.path else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(CONTENT[:100] if "truncated" in self.path else CONTENT)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked = []
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def remote(port, name, expected=SHA256):
    return Remote("Test", f"http://127.0.0.1:{port}/", 1, "sha256", {name: expected})


def assert_fails_cleanly(source, folder):
    (name,) = source.files
    with pytest.raises(KgalignError) as failure:
        fetch(source, folder)
    assert all(part in str(failure.value) for part in (name, source.url + name, str(folder)))
    assert not [path for path in folder.rglob("*") if path.is_file()]


def test_a_good_file_is_fetched_once(server, tmp_path):
    for _ in range(2):
        fetch(remote(server.server_port, "fold/good"), tmp_path)
    assert (tmp_path / "fold/good").read_bytes() == CONTENT
    assert server.asked == ["/fold/good"]


@pytest.mark.parametrize(("name", "expected"), [("truncated", SHA256), ("good", "0" * 64), ("missing", SHA256)])
def test_a_bad_download_says_what_to_do_and_leaves_nothing(server, tmp_path, name, expected):
    assert_fails_cleanly(remote(server.server_port, name, expected), tmp_path / "cache")


def test_no_server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        assert_fails_cleanly(remote(reserved.getsockname()[1], "good"), tmp_path / "cache")


def test_a_damaged_file_in_the_cache_is_reported_and_kept(server, tmp_path):
    (tmp_path / "good").write_text("edited")
    with pytest.raises(KgalignError, match="does not match its checksum"):
        fetch(remote(server.server_port, "good"), tmp_path)
    assert (tmp_path / "good").read_text() == "edited"


def test_git_blob_ids_are_gits_own(tmp_path):
    (tmp_path / "file").write_bytes(b"hello\n")
    assert checksum(tmp_path / "file", "git-blob") == "ce013625030ba8dba906f756967f9e9ca394464a"
