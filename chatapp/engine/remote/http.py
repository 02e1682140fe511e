"""Talks to a llama-server. Every wait watches the stop flag, and a stopped request is closed."""

import asyncio
import os
import re
from collections.abc import Awaitable, Generator
from contextlib import closing
from typing import Any

import httpx
import msgspec

from chatapp.engine.remote.answers import Refusal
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
        # The environment's proxies are ignored: a chat goes to the server that the user named, and nowhere else.
        # A kept connection may have been closed by the server, which would fail the next request.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._client = httpx.AsyncClient(
            base_url=self.url, headers=headers, timeout=_TIMEOUT, limits=limits, trust_env=False
        )

    def ask[Answer](self, path: str, kind: type[Answer], body: dict[str, Any] | None = None) -> Answer:
        return self._parsed(b"".join(self._chunks(path, body)), kind)

    def stream[Answer](self, path: str, kind: type[Answer], body: dict[str, Any]) -> Generator[Answer]:
        """The data of each server-sent event."""
        # httpx's own line reader also splits at U+2028, which JSON strings may hold.
        pending = b""
        with closing(self._chunks(path, body)) as chunks:
            for chunk in chunks:
                *lines, pending = (pending + chunk).split(b"\n")
                yield from (self._parsed(line[5:], kind) for line in lines if line.startswith(b"data:"))

    def _chunks(self, path: str, body: dict[str, Any] | None) -> Generator[bytes]:
        """The answer's body as it arrives. Each request has its own event loop, so nothing stays open between them."""
        request = self._client.build_request("GET" if body is None else "POST", path, json=body)
        loop = asyncio.new_event_loop()
        try:
            response = self._wait(loop, self._client.send(request, stream=True))
            try:
                if response.status_code != httpx.codes.OK:
                    raise self._refusal(response.status_code, self._wait(loop, response.aread()))
                chunks = response.aiter_bytes()
                while (chunk := self._wait(loop, anext(chunks, None))) is not None:
                    yield chunk
            finally:
                loop.run_until_complete(response.aclose())
        except httpx.ConnectError, httpx.ConnectTimeout:
            raise ChatappError(f"Cannot connect to {self.url}: check that llama-server is running there.") from None
        except httpx.HTTPError:
            raise self.dropped() from None
        finally:
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.close()

    def dropped(self) -> ChatappError:
        return ChatappError(f"The connection to {self.url} was lost.")

    def unlike_llama_server(self, detail: str = "") -> ChatappError:
        return ChatappError(f"{self.url} does not answer as llama-server does{detail}.")

    def _wait[Result](self, loop: asyncio.AbstractEventLoop, work: Awaitable[Result]) -> Result:
        task = asyncio.ensure_future(work, loop=loop)
        try:
            while not task.done():
                self._stop.check()
                loop.run_until_complete(asyncio.wait([task], timeout=_STOP_POLL_SECONDS))
        finally:
            if task.cancel():
                loop.run_until_complete(asyncio.wait([task]))
        return task.result()

    def _parsed[Answer](self, data: bytes, kind: type[Answer]) -> Answer:
        if (answer := _decoded(data, kind)) is not None:
            return answer
        # An error in the middle of a stream has no HTTP status of its own.
        raise self._refusal(httpx.codes.OK, data)

    def _refusal(self, status: int, body: bytes) -> ChatappError:
        if status == httpx.codes.SERVICE_UNAVAILABLE:
            return ChatappError(f"{self.url} is still loading its model: try again in a moment.")
        if status == httpx.codes.UNAUTHORIZED:
            return ChatappError(f"{self.url} {'refused the' if self._key else 'needs a'} key in {KEY_VARIABLE}.")
        if refusal := _decoded(body, Refusal):
            message = refusal.error.message.replace(self._key, "…") if self._key else refusal.error.message
            return ChatappError(f"{self.url} says: {message.rstrip('.')}.")
        return self.unlike_llama_server("" if status == httpx.codes.OK else f" (HTTP {status})")


def _decoded[Answer](data: bytes, kind: type[Answer]) -> Answer | None:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None


def checked_url(typed: str) -> str:
    """An http or https URL, or host:port. A bare word is refused, so that a typo is never looked up as a host."""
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
