"""Talks to a llama-server. Every wait watches the stop flag, and a stopped request is closed."""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from chatapp.errors import ChatappError, UsageError
from chatapp.llamacpp.stop import StopFlag

KEY_VARIABLE = "LLAMA_API_KEY"
_ADDRESS = re.compile(r"(?i)https?://|[^/]+:[0-9]+(/|$)")
_STOP_POLL_SECONDS = 0.05
# A busy server pings a stream every 30 seconds, but keeps a plain request waiting for a free slot.
_TIMEOUT = httpx.Timeout(600, connect=10)


class ServerConnection:
    def __init__(self, url: str, stop: StopFlag) -> None:
        self.url = checked_url(url)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ChatappError(f"{KEY_VARIABLE} holds a character that an HTTP header cannot carry.")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._stop = stop
        self._loop = asyncio.new_event_loop()
        # The environment's proxies are ignored: a chat goes to the server that the user named, and nowhere else.
        # A kept connection may have been closed by the server, which would fail the next request.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._client = httpx.AsyncClient(
            base_url=self.url, headers=headers, timeout=_TIMEOUT, limits=limits, trust_env=False
        )

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        with self._response(path, body) as response:
            return self._parsed(self._wait(response.aread()))

    def stream(self, path: str, body: dict[str, Any]) -> Generator[Any]:
        """The data of each server-sent event."""
        with self._response(path, body) as response:
            # Not aiter_lines: it also splits at U+2028, which JSON strings may hold.
            chunks, pending = response.aiter_bytes(), b""
            while (chunk := self._wait(anext(chunks, None))) is not None:
                *lines, pending = (pending + chunk).split(b"\n")
                yield from (self._parsed(line[5:]) for line in lines if line.startswith(b"data:"))

    @contextmanager
    def _response(self, path: str, body: dict[str, Any] | None) -> Iterator[httpx.Response]:
        request = self._client.build_request("GET" if body is None else "POST", path, json=body)
        try:
            response = self._wait(self._client.send(request, stream=True))
            try:
                if response.status_code != httpx.codes.OK:
                    raise ChatappError(self._refusal(response.status_code, self._wait(response.aread())))
                yield response
            finally:
                self._loop.run_until_complete(response.aclose())
        except httpx.ConnectError, httpx.ConnectTimeout:
            raise ChatappError(f"Cannot connect to {self.url}: check that llama-server is running there.") from None
        except httpx.HTTPError:
            raise self.dropped() from None

    def dropped(self) -> ChatappError:
        return ChatappError(f"The connection to {self.url} was lost.")

    def unlike_llama_server(self) -> ChatappError:
        return ChatappError(f"{self.url} does not answer as llama-server does.")

    def _wait[Result](self, work: Awaitable[Result]) -> Result:
        task = asyncio.ensure_future(work, loop=self._loop)
        try:
            while not task.done():
                self._stop.check()
                self._loop.run_until_complete(asyncio.wait([task], timeout=_STOP_POLL_SECONDS))
        finally:
            if task.cancel():
                self._loop.run_until_complete(asyncio.wait([task]))
        return task.result()

    def _parsed(self, data: bytes) -> Any:
        try:
            value = json.loads(data)
        except ValueError:
            raise self.unlike_llama_server() from None
        if isinstance(value, dict) and "error" in value:
            raise ChatappError(self._refusal(httpx.codes.INTERNAL_SERVER_ERROR, data))
        return value

    def _refusal(self, status: int, body: bytes) -> str:
        if status == httpx.codes.SERVICE_UNAVAILABLE:
            return f"{self.url} is still loading its model: try again in a moment."
        if status == httpx.codes.UNAUTHORIZED:
            return f"{self.url} {'refused the' if self._key else 'needs a'} key in {KEY_VARIABLE}."
        try:
            message = str(json.loads(body)["error"]["message"])
        except ValueError, KeyError, TypeError:
            return f"{self.url} does not answer as llama-server does (HTTP {status})."
        return f"{self.url} says: {(message.replace(self._key, '…') if self._key else message).rstrip('.')}."


def checked_url(typed: str) -> str:
    """An http or https URL, or host:port. A bare word is refused, so that a slip is never looked up as a host."""
    wrong = UsageError("--server needs a URL such as http://localhost:8080, or host:port.")
    try:
        url = httpx.URL(typed if "://" in typed else f"http://{typed}")
        is_host = bool(url.host) and b"%" not in url.raw_host  # httpx escapes what no host's name can hold
    except httpx.InvalidURL, ValueError:
        raise wrong from None
    if url.userinfo:
        raise UsageError(f"Give the server's key in {KEY_VARIABLE}, not in its URL.")
    is_port = url.port is None or 0 < url.port <= 65535
    if not (is_host and is_port and _ADDRESS.match(typed) and url.scheme in ("http", "https")) or url.query:
        raise wrong
    # OpenAI clients are given the same server with /v1 at the end.
    return str(url).rstrip("/").removesuffix("/v1")
