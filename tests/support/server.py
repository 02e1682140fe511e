"""Real llama-servers on loopback, and a relay that records what reaches one or answers in its place."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

_LOAD_SECONDS = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class LlamaServer:
    def __init__(self, binary, model, *arguments):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        options = ["--host", "127.0.0.1", "--port", self.port, "-t", 1, "--threads-http", 2, "-np", 1, "-c", 512]
        # llama-server takes options and its key from the environment too.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
        with tempfile.TemporaryFile() as log:
            command = map(str, [binary, "-m", model, *options, *arguments])
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)
            deadline = time.monotonic() + _LOAD_SECONDS
            while not self._is_ready():
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.kill()
                    log.seek(0)
                    pytest.fail(f"llama-server did not start:\n{log.read()[-2000:].decode(errors='replace')}")
                time.sleep(0.02)

    def get(self, path):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", path)
            return json.load(connection.getresponse())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_ready(self):
        with suppress(OSError):
            return self.get("/health").get("status") == "ok"
        return False


@pytest.fixture(scope="session")
def llama_server():
    """`llama_server(model, *arguments)` gives a running server; the same one again, unless it has been killed."""
    binary = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
    if not binary:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("LLAMA_SERVER is not set, and llama-server is not on PATH")
    servers = {}

    def start(*arguments):
        if arguments not in servers or servers[arguments].process.poll() is not None:
            servers[arguments] = LlamaServer(binary, *arguments)
        return servers[arguments]

    yield start
    for server in servers.values():
        server.kill()


class Relay:
    """Passes requests on to `server`, except for the paths in `answers`, which get a fixed (status, body)."""

    def __init__(self, server=None, answers=()):
        self.answers = dict(answers)
        self.requests = []  # (path, body)
        self.hung_up = threading.Event()  # a client closed a request before its end
        self.on_request = lambda: None
        self.target = server
        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), _Relaying)
        self._listener.relay = self
        self.url = f"http://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.005,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._listener.shutdown()
        self._listener.server_close()


class _Relaying(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        relay = self.server.relay
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        relay.requests.append((self.path, body))
        relay.on_request()
        try:
            if self.path in relay.answers:
                self._answer(*relay.answers[self.path])
            else:
                self._pass_on(body, relay.target.port)
        except ConnectionError:
            relay.hung_up.set()

    def do_GET(self):
        self.do_POST()

    def _answer(self, status, body):
        """With no status, say nothing until the client gives up."""
        if status is None:
            self.rfile.read()
            raise ConnectionError
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def _pass_on(self, body, port):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            self._answer(response.status, b"")
            while chunk := response.read1():
                self.wfile.write(chunk)
