"""A Hugging Face hub on loopback, and a home folder with no models in it."""

import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

PAGE = 3


def is_large(path):
    return path.endswith((".gguf", ".safetensors"))


class Hub:
    """Like the real one, it pages its listings, corrects letter case and serves large files from another origin."""

    def __init__(self):
        self.repositories = {}
        self.gated = {}  # repository: the token that opens it
        self.requests = []  # (path, headers)
        self.allowance = None  # bytes of large files still to be sent before every connection drops
        self.most_per_answer = None
        self.honours_ranges = True
        self.damages = False
        self.fixed_answer = None  # (status, body)
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        self.url, self.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in self.servers)
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()

    def add(self, repository, files):
        """`files` is a folder, or a dict of paths and bytes."""
        is_folder = not isinstance(files, dict)
        self.repositories[repository] = {f.name: f.read_bytes() for f in files.iterdir()} if is_folder else files

    def downloaded(self):
        return [path.split("/", 5)[5] for path, _ in self.requests if "/resolve/" in path]

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, body=b"", headers=(), sent=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body[:sent])

    def do_GET(self):
        hub, url = self.server.hub, urlsplit(self.path)
        hub.requests.append((unquote(url.path), self.headers))
        if hub.fixed_answer:
            return self.answer(*hub.fixed_answer)
        user, name, action, revision, *rest = unquote(url.path).removeprefix("/api/models").split("/")[1:]
        asked, path = f"{user}/{name}", "/".join(rest)
        repository = next((known for known in hub.repositories if known.lower() == asked.lower()), None)
        if repository is None:
            return self.answer(401, headers={"X-Error-Message": "Invalid username or password."})
        if repository != asked:
            return self.answer(307, headers={"Location": self.path.replace(asked, repository)})
        files = hub.repositories[repository]
        is_shut = repository in hub.gated and self.headers["Authorization"] != f"Bearer {hub.gated[repository]}"
        if action == "revision":
            commit = hashlib.sha1(repr(files).encode()).hexdigest() if revision == "main" else revision
            return self.answer(200, json.dumps({"id": repository, "sha": commit}).encode())
        if action == "tree":
            return self.list_tree(files, url, is_shut)
        if action == "resolve":
            if is_shut:
                return self.answer(401, headers={"X-Error-Code": "GatedRepo"})
            if is_large(path):
                return self.answer(302, headers={"Location": hub.storage_url + self.path.replace("/resolve/", "/s/")})
        return self.send_file(path, files[path])

    def list_tree(self, files, url, hides_checksums):
        query = parse_qs(url.query)
        entries = [{"type": "directory", "path": path.split("/")[0], "oid": "0" * 40} for path in files if "/" in path]
        for path, data in files.items():
            if "/" not in path or query.get("recursive") == ["true"]:
                blob = b"pointer" if is_large(path) else data
                oid = hashlib.sha1(b"blob %d\0" % len(blob) + blob).hexdigest()
                lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 134}
                if hides_checksums:
                    lfs["oid"] = "*" * 64
                entry = {"type": "file", "path": path, "size": len(data), "oid": oid}
                entries.append(entry | ({"lfs": lfs} if is_large(path) else {}))
        end = int(query.get("cursor", [0])[0]) + PAGE
        link = {"Link": f'<{self.server.hub.url}{url.path}?recursive=true&cursor={end}>; rel="next"'}
        self.answer(200, json.dumps(entries[end - PAGE : end]).encode(), link if end < len(entries) else {})

    def send_file(self, path, data):
        hub, status, headers = self.server.hub, 200, {}
        if self.headers["Range"] and hub.honours_ranges:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            status, headers = 206, {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
            data = data[start:]
        sent = len(data)
        if is_large(path):
            sent = min(limit for limit in (sent, hub.allowance, hub.most_per_answer) if limit is not None)
            if hub.allowance is not None:
                hub.allowance -= sent
        self.answer(status, bytes(len(data)) if hub.damages else data, headers, sent)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Points this process and its children at the mock, and hides the models and the token of whoever runs it."""
    from huggingface_hub import constants

    mock = Hub()
    for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    monkeypatch.setenv("HF_ENDPOINT", mock.url)
    monkeypatch.setattr(constants, "ENDPOINT", mock.url)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "hf" / "token"))
    yield mock
    mock.close()
