"""Lists and downloads the files of a Hugging Face repository.

huggingface_hub supplies the endpoint, the token and the connection. We do not use its downloads, because they
start over after an interruption and write to the terminal.
"""

import glob
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlsplit

import msgspec
from huggingface_hub import constants, get_session, get_token
from huggingface_hub.errors import OfflineModeIsEnabled
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]  # in its __all__, which is computed

from chatapp import __version__
from chatapp.errors import ChatappError
from chatapp.folders import make_private
from chatapp.safetext import cause_of


@dataclass(frozen=True)
class RemoteFile:
    repository: str
    commit: str
    path: str
    size: int
    # The SHA-256 of a large file, or else git's SHA-1 of the blob.
    checksum: str

    @property
    def url(self) -> str:
        return f"{constants.ENDPOINT}/{self.repository}/resolve/{self.commit}/{quote(self.path)}"


class _Blob(msgspec.Struct):
    # The hub hides the checksums of a gated repository behind asterisks.
    oid: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f*]*\Z")] = ""


class _Entry(_Blob, kw_only=True):
    type: str
    path: str
    size: int = 0
    lfs: _Blob | None = None


class _Revision(msgspec.Struct):
    sha: str


def host() -> str:
    return urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]


def list_files(repository: str, revision: str = "main") -> dict[str, RemoteFile]:
    """List the repository's files, all at one commit."""
    api, files = f"{constants.ENDPOINT}/api/models/{repository}", {}
    try:
        with _response(f"{api}/revision/{revision}", repository) as response:
            commit = quote(msgspec.json.decode(response.read(), type=_Revision).sha, safe="")
        url: str | None = f"{api}/tree/{commit}?recursive=true"
        while url:
            with _response(url, repository) as response:
                entries = msgspec.json.decode(response.read(), type=list[_Entry])
                url = response.links.get("next", {}).get("url")
            for entry in entries:
                if entry.type == "file" and _stays_in_folder(entry.path):
                    checksum = (entry.lfs or entry).oid.strip("*")
                    files[entry.path] = RemoteFile(repository, commit, entry.path, entry.size, checksum)
    except httpx.RequestError as error:
        raise ChatappError(
            f"Cannot reach {host()} to download {repository} ({cause_of(error)}): check the network, or use a file."
        ) from None
    except msgspec.DecodeError, UnicodeDecodeError:
        raise ChatappError(
            f"The answer from {host()} is not a list of files: check whether the network needs a sign-in."
        ) from None
    return files


def bytes_held(file: RemoteFile, folder: Path) -> int:
    """How much of the file an earlier download left in `folder`."""
    return next((path.stat().st_size for path in (folder / file.path, _partial(file, folder)) if path.exists()), 0)


def download(file: RemoteFile, folder: Path, progress: Callable[[int], None]) -> None:
    """Download a file, resuming any earlier attempt. It gets its final name only once its checksum matches."""
    target, partial = folder / file.path, _partial(file, folder)
    if target.exists() and _is_intact(file, target):
        return
    make_private(target.parent)
    for outdated in set(target.parent.glob(f"{glob.escape(target.name)}.*.partial")) - {partial}:
        outdated.unlink()
    partial.touch(mode=0o600)
    while (held := partial.stat().st_size) < file.size:
        cause = "the answer ended early"
        try:
            _fetch_rest(file, partial, held, progress)
        except httpx.RequestError as error:
            cause = cause_of(error)
        if partial.stat().st_size <= held:
            raise ChatappError(f"The download of {file.repository} broke off ({cause}): try again, and it will resume.")
    if not _is_intact(file, partial):
        partial.unlink()
        raise ChatappError(f"{file.path} of {file.repository} arrived damaged, and was discarded: try again.")
    partial.replace(target)


def _partial(file: RemoteFile, folder: Path) -> Path:
    # The checksum is in the name, so that a download never resumes from an older revision's bytes.
    return folder / f"{file.path}.{file.checksum[:16]}.partial"


def _fetch_rest(file: RemoteFile, partial: Path, held: int, progress: Callable[[int], None]) -> None:
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with _response(file.url, file.repository, headers) as response:
        resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
        with partial.open("ab" if resumed else "wb") as stream:
            for chunk in response.iter_bytes():
                stream.write(chunk)
                if stream.tell() > file.size:
                    return
                progress(stream.tell())


def _is_intact(file: RemoteFile, path: Path) -> bool:
    is_large = len(file.checksum) == 64
    digest = hashlib.sha256() if is_large else hashlib.sha1(b"blob %d\0" % file.size, usedforsecurity=False)
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: digest).hexdigest() == file.checksum


@contextmanager
def _response(url: str, repository: str, headers: dict[str, str] | None = None) -> Iterator[httpx.Response]:
    headers = {"User-Agent": f"chatapp/{__version__}"} | (headers or {})
    try:
        # Send the token to the hub only: a next-page link could name any host. httpx drops it on such a redirect.
        to_hub = url.startswith(f"{constants.ENDPOINT}/")
        if to_hub and not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN and (token := get_token()):
            # httpx would refuse such a header with an error that quotes the token.
            if not (token.isascii() and token.isprintable()):
                raise ChatappError("Your Hugging Face access token has stray characters in it: correct HF_TOKEN.")
            headers["Authorization"] = f"Bearer {token}"
        with get_session().stream("GET", url, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT) as response:
            if not response.is_success:
                raise ChatappError(_why_refused(response, repository))
            yield response
    except OfflineModeIsEnabled:
        raise ChatappError(f"{repository} is not on this machine, and HF_HUB_OFFLINE forbids a download.") from None


def _why_refused(response: httpx.Response, repository: str) -> str:
    if response.headers.get("X-Error-Code") == "GatedRepo":
        return f"{repository} is gated: accept its terms on {host()}, and set HF_TOKEN to your access token."
    if response.headers.get("X-Error-Message") == "Invalid credentials in Authorization header":
        return f"{host()} does not accept your access token: correct HF_TOKEN, or run `hf auth login` again."
    # To hide which private repositories exist, the hub answers a stranger with 401 for a missing one too.
    if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.NOT_FOUND):
        return f"{host()} has no repository {repository}: check the name or, if it is private, set HF_TOKEN."
    advice = "try again later" if response.is_server_error or response.status_code == 429 else "check your access to it"
    return f"{host()} answered {response.status_code} {response.reason_phrase} for {repository}: {advice}."


def _stays_in_folder(path: str) -> bool:
    return path.isprintable() and not set(path) & set("\\:") and not set(path.split("/")) & {"", ".", ".."}
