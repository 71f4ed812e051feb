"""The package, installed and run away from the checkout."""

import json
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.commands import PATIENCE, environment
from tests.shop import Shop

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PARTS = "pyproject.toml", "README.md", "prefect.yaml", "flows", "tasks", "recsys_core"


def call(*command, cwd):
    return subprocess.run(
        command, cwd=cwd, env=environment(), check=True, stdout=subprocess.PIPE
    ).stdout


def wheel(source):
    call(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    author = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    for command in ["init"], ["add", "."], [*author, "commit", "-m", "Everything"]:
        call("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


def install(package, folder):
    """Into an environment that borrows this one's libraries, but not its link to the checkout."""
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/*/site-packages"))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    options = "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
    call(folder / "bin" / "python", "-m", "pip", "install", *options, package, cwd=folder)
    return folder / "bin" / "recsys"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_runs_and_goes_up(package, tmp_path):
    (source := tmp_path / "source").mkdir()
    call("cp", "-RP", *PARTS, source, cwd=ROOT)
    recsys = install(package(source), tmp_path / "env")
    shutil.rmtree(source)
    found = call(recsys.with_name("python"), "-c", "import flows; print(flows)", cwd=tmp_path)
    assert str(tmp_path / "env").encode() in found

    recipe = Shop(tmp_path / "shop").recipe
    assert json.loads(call(recsys, "run", recipe, "--json", cwd=tmp_path))["version"] == 1

    command = [recsys, "up", recipe, "--prefect-port", "0", "--mlflow-port", "0", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE) as up:
        addresses = up.stdout.readline()
        up.send_signal(signal.SIGTERM)
        assert up.wait(PATIENCE) == 0
    assert json.loads(addresses)["prefect_api"].startswith("http://127.0.0.1:")
