"""Folders and files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

DRAFT_SUFFIX = ".draft"


def home() -> Path:
    """Where all state lives."""
    return Path(os.environ.get("RECSYS_HOME") or "~/.recsys").expanduser().resolve()


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """Yield a path beside `target` for a file or folder that takes its name once finished."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{uuid4().hex[:8]}{DRAFT_SUFFIX}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)
