"""The core's code, packed to travel with a model.

MLflow only puts a model's code on `sys.path`, so under one name the first version to be imported
would serve every later one. Under a name that stands for its content, each model runs the code that
it was logged with, beside any other model and any installed `recsys_core`.
"""

import hashlib
import re
from importlib.metadata import version
from pathlib import Path

import recsys_core

NEEDS = "mlflow", "numpy", "pandas", "pyarrow", "pydantic", "pyyaml", "safetensors", "torch"
CORE = Path(recsys_core.__file__).parent


def pack_core(folder: Path) -> Path:
    """Write a renamed copy of the core's modules into `folder`, and return the package."""
    sources = {path.relative_to(CORE): path.read_bytes() for path in sorted(CORE.rglob("*.py"))}
    digest = hashlib.sha256(b"\0".join(bytes(path) + text for path, text in sources.items()))
    package = folder / f"{CORE.name}_{digest.hexdigest()[:16]}"
    for path, text in sources.items():
        (package / path).parent.mkdir(parents=True, exist_ok=True)
        (package / path).write_bytes(re.sub(rb"\brecsys_core\b", package.name.encode(), text))
    return package


def requirements() -> list[str]:
    """Inferring them takes seconds, and pins a `+cpu` torch that no index has."""
    return [f"{need}=={version(need).partition('+')[0]}" for need in NEEDS]
