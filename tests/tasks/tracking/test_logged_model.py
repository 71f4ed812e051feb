import json
import os
import shutil
import subprocess
import sys
import venv
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import mlflow
import pandas as pd
import pytest
from mlflow import MlflowException

from flows.services.service import listen
from recsys_core.errors import BadInput
from tasks.tracking import packing
from tasks.tracking.logged_model import load_predictor, saved_model
from tests.commands import BIN, eventually
from tests.served import BIG, ROW, model, promote, score

ROWS = [ROW, ROW | {"item": "7"}, ROW | {"item": BIG + 1, "hist_item": [BIG + 1, None, 7.0]}]
SCORE_AND_LIST_IMPORTS = """
import json, sys, mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
scores = model.predict(pandas.DataFrame(json.loads(sys.argv[2])))["score"].tolist()
print(json.dumps([scores, list(sys.modules)]))
"""


def downloaded(uri, folder):
    return Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(folder)))


def expected(kind="din"):
    return pytest.approx(score(model("numbered", kind).predictor, *ROWS), abs=2e-6)


@pytest.fixture
def folder(store, tmp_path):
    return downloaded(promote(model("numbered")), tmp_path / "model")


def test_the_pyfunc_describes_its_input_and_refuses_what_is_wrong(folder):
    pyfunc = mlflow.pyfunc.load_model(str(folder))
    assert set(pyfunc.metadata.get_input_schema().required_input_names()) == set(ROW)
    assert len(pyfunc.predict(pyfunc.input_example)) == 3
    assert score(pyfunc, *ROWS) == expected()
    assert pyfunc.predict(pd.DataFrame(ROWS)[:0]).empty
    with pytest.raises(MlflowException, match=r"missing inputs \['hist_item'\].*hist_items"):
        pyfunc.predict(pd.DataFrame(ROWS).rename(columns={"hist_item": "hist_items"}))
    with pytest.raises(MlflowException, match=r"row 1, column 'hist_rating'.*not as long"):
        score(pyfunc, ROW, ROW | {"hist_rating": [5]})


def test_it_holds_no_pickle_and_refuses_an_unknown_format(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "MLmodel"]
    kinds = {".py", ".json", ".yaml", ".txt", ".parquet", ".safetensors", ""}
    assert {path.suffix for path in files} <= kinds
    card = saved_model(folder) / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"format": 99}))
    for load in mlflow.pyfunc.load_model, load_predictor:
        with pytest.raises(ValueError, match="has format 99"):
            load(str(folder))


def test_each_version_runs_its_own_code_and_weights(store, tmp_path, monkeypatch):
    first = promote(model("numbered"))
    changed = shutil.copytree(packing.CORE, tmp_path / "recsys_core")
    with (changed / "scoring.py").open("a") as source:
        source.write("\nsigmoid = lambda logits, plain=sigmoid: 1 + plain(logits)\n")
    monkeypatch.setattr(packing, "CORE", changed)
    second = promote(model("numbered", "dien"))
    old, new = map(mlflow.pyfunc.load_model, (first, second))
    assert score(old, *ROWS) == expected()
    assert [value - 1 for value in score(new, *ROWS)] == expected("dien")


@pytest.mark.parametrize("uri", ["models:/shop/9", "models:/shop@nobody", "models:/", "nowhere"])
def test_an_address_with_no_model_is_bad_input(store, uri):
    with pytest.raises(BadInput, match="no model"):
        load_predictor(uri)


@pytest.mark.slow
def test_it_loads_in_an_environment_built_from_its_requirements(folder, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    python = tmp_path / "env" / "bin" / "python"
    install = [python, "-m", "pip", "install", "--no-compile", "-qr", folder / "requirements.txt"]
    subprocess.run(install, check=True)
    command = [python, "-I", "-c", SCORE_AND_LIST_IMPORTS, folder, json.dumps(ROWS)]
    scores, modules = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert scores == expected()
    assert not {"flows", "tasks", "prefect", "recsys_core"} & set(modules)


@pytest.mark.slow
def test_mlflows_own_server_gives_the_same_scores_and_errors(folder):
    with listen(0, "--port") as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager", "local"]
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}

    def post(body):
        assert server.poll() is None
        with suppress(httpx.ConnectError):
            return [httpx.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60)]

    split = {"columns": list(ROW), "data": [list(row.values()) for row in ROWS]}
    with subprocess.Popen([*command, "-m", folder, "-p", str(port)], env=environment) as server:
        try:
            for body in {"dataframe_split": split}, {"dataframe_records": ROWS}, {"inputs": ROWS}:
                [reply] = eventually(partial(post, body))
                assert [each["score"] for each in reply.json()["predictions"]] == expected()
            [reply] = post({"dataframe_records": [ROW | {"hist_rating": [5]}]})
            assert reply.status_code == 400 and "not as long as hist_item" in reply.text
        finally:
            server.terminate()
