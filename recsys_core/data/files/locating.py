"""From a file, folder, glob or URL to files on this machine."""

import glob
import hashlib
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path, PurePath
from typing import Self
from uuid import uuid4

from recsys_core.errors import BadInput
from recsys_core.recipe.urls import is_url

_NOT_DATA = re.compile(
    r"^(readme|licen[cs]e|thumbs\.db|desktop\.ini)|~$|"
    r"\.(md|ya?ml|py|ipynb|sh|pdf|html|crc|md5|sha256|tmp|part|partial|bak|lock|crdownload)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class File:
    name: str  # for messages: free of credentials
    path: Path
    private: bool = False  # a copy of our own, which cannot change under us

    def open(self) -> BufferedReader:
        try:
            return self.path.open("rb")
        except PermissionError:
            raise BadInput(f"no permission to read {self.name}") from None

    def digest(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def copied(self, scratch: Path) -> Self:
        copy = scratch / uuid4().hex
        with self.open() as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target, 1 << 20)
        return type(self)(self.name, copy, private=True)


def locate(path: str, scratch: Path) -> list[File]:
    """The files at a path, sorted by name. Those behind a URL are downloaded into `scratch`."""
    if is_url(path):
        from recsys_core.data.files.remote import download  # fsspec is slow to import

        return download(path, scratch)
    if Path(path).is_file():
        return [File(path, Path(path))]
    matches = [path] if Path(path).is_dir() else _matches(path)
    found = {file for match in matches for file in _data_files(Path(match))}
    if not found:
        raise BadInput(f"{path}: there is no data file here; check the path")
    return [File(str(file), file) for file in sorted(found)]


def is_data(relative: PurePath) -> bool:
    """False for what lies beside data in a folder: notes, markers and unfinished downloads."""
    hidden = any(part.startswith((".", "_", "~$")) for part in relative.parts)
    return not hidden and not _NOT_DATA.search(relative.name)


def _matches(pattern: str) -> list[str]:
    """A folder that exists is taken literally, even with brackets in its name."""
    folder = next(parent for parent in Path(pattern).absolute().parents if parent.is_dir())
    rest = str(Path(pattern).absolute().relative_to(folder))
    return [str(folder / match) for match in glob.glob(rest, root_dir=folder, recursive=True)]  # noqa: PTH207


def _data_files(match: Path) -> Iterable[Path]:
    folder, found = (match, match.rglob("*")) if match.is_dir() else (match.parent, iter([match]))
    return (file for file in found if file.is_file() and is_data(file.relative_to(folder)))
