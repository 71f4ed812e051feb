"""Downloads the files behind a URL. No message of a client library, which may hold it, gets out."""

import logging
import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from uuid import uuid4

import aiohttp
import fsspec
from fsspec import AbstractFileSystem

from recsys_core.data.files.locating import File, is_data
from recsys_core.errors import BadInput
from recsys_core.recipe.urls import public_url

logging.getLogger("fsspec.http").setLevel(logging.INFO)  # Its debug lines are whole URLs.

_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=120)
_WORTH_RETRYING = (408, 425, 429)


def download(url: str, scratch: Path) -> list[File]:
    """Raises BadInput for what will not mend itself, and OSError for what may."""
    try:
        system, path = _connect(url)
        return [_fetch(system, name, scratch) for name in _names(system, path)]
    except Exception as error:
        failure = _explained(error, public_url(url))
    raise failure  # Outside the handler, so that no traceback leads back to the original.


def _connect(url: str) -> tuple[AbstractFileSystem, str]:
    protocol = url.partition("://")[0].lower()
    fresh = {"skip_instance_cache": True, "use_listings_cache": False}
    if protocol in ("http", "https"):
        client = {"timeout": _TIMEOUT, "trust_env": True}
        return fsspec.filesystem(protocol, client_kwargs=client, encoded="%" in url, **fresh), url
    if protocol != "s3":
        return fsspec.url_to_fs(url, **fresh)
    # Left to itself, the client asks the network for an EC2 role whenever it finds no keys.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    keys = re.fullmatch(r"s3://([^/:]+):(.*)@.*", url, re.IGNORECASE)
    given = {"key": unquote(keys[1]), "secret": unquote(keys[2])} if keys else {}
    return fsspec.filesystem(protocol, **given, **fresh), public_url(url)


def _names(system: AbstractFileSystem, path: str) -> list[str]:
    if "*" in public_url(path):
        names = [name for match in system.glob(path) for name in _inside(system, match)]
    else:
        names = _inside(system, path)
    if not names:
        raise FileNotFoundError
    return sorted(set(names))


def _inside(system: AbstractFileSystem, path: str) -> list[str]:
    is_web = path.lower().startswith("http")
    if not (path.endswith("/") if is_web else system.isdir(path)):
        return [path]
    depth = len(PurePosixPath(system._strip_protocol(path)).parts)
    found = (name for name in system.find(path) if not name.endswith("/") and "?" not in name)
    return [name for name in found if is_data(PurePosixPath(*PurePosixPath(name).parts[depth:]))]


def _fetch(system: AbstractFileSystem, name: str, scratch: Path) -> File:
    copy = scratch / uuid4().hex
    system.get_file(name, str(copy))
    url = name if "://" in name else system.unstrip_protocol(name)
    return File(public_url(url), copy, private=True)


def _explained(error: Exception, url: str) -> Exception:
    status, kind = getattr(error, "status", None), type(error).__name__
    if isinstance(error, FileNotFoundError):
        return BadInput(f"{url}: there is no data file here; check the URL")
    if isinstance(error, ImportError):
        needed = "the `s3` extra" if url.startswith("s3:") else "fsspec's package for it"
        return BadInput(f"{url}: to read this kind of URL, install {needed}")
    if kind == "NoCredentialsError":
        return BadInput(
            f"{url}: no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or "
            "AWS_PROFILE, or AWS_EC2_METADATA_DISABLED=false for an EC2 role"
        )
    if isinstance(error, PermissionError) or status in (401, 403):
        return BadInput(f"{url}: access was refused; check the credentials")
    if status and 400 <= status < 500 and status not in _WORTH_RETRYING:
        return BadInput(f"{url}: the server answered {status}; check the URL")
    if isinstance(error, ValueError):
        return BadInput(
            f"{url}: this is no URL that can be read; percent-encode any password in it"
        )
    reason = status or (
        os.strerror(error.errno) if isinstance(error, OSError) and error.errno else kind
    )
    return OSError(f"{url}: the download failed ({reason})")
