"""The recipe's `cluster`, as far as it can be tried without starting Ray."""

import socket
import subprocess
import sys

import pytest

from recsys_core.data.ingest import dataset_key
from recsys_core.errors import BadInput
from recsys_core.recipe import load_recipe
from recsys_core.recipe.loading import public_settings


@pytest.fixture
def deaf():
    """The address of a port of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield "cluster.address={}:{}".format(*held.getsockname())


def test_it_has_no_part_in_what_identifies_a_dataset_or_a_run(shop, deaf):
    alone, spread = (load_recipe(shop.recipe, more) for more in ([], [deaf, "cluster.workers=3"]))
    assert alone != spread
    assert dataset_key(alone) == dataset_key(spread)
    assert public_settings(alone) == public_settings(spread)


@pytest.mark.parametrize("address", ["auto", "head", "ray://head:10001", "head:99999"])
def test_an_address_is_a_host_and_a_port(shop, address):
    with pytest.raises(BadInput, match=r"cluster\.address.*is no address"):
        load_recipe(shop.recipe, [f"cluster.address={address}"])


def test_the_flows_import_no_ray():
    modules = (
        "flows.cli, flows.ingest, flows.retrain, flows.score, flows.tune, recsys_core.training"
    )
    script = f"import sys, {modules}; assert not {{'ray', 'prefect_ray'}} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_missing_extra_is_named(shop, deaf, prefect, monkeypatch):
    monkeypatch.setitem(sys.modules, "prefect_ray", None)
    with pytest.raises(BadInput, match=r"pip install '\.\[ray\]'"):
        shop.retrain(deaf)


def test_a_cluster_that_is_not_there_is_named(shop, deaf, prefect):
    with pytest.raises(ConnectionError, match=r"cluster\.address: nothing answers at 127"):
        shop.retrain(deaf)
