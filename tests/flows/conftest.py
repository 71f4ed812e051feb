import pytest

from tasks.tracking.registry import Registry
from tests.shop import Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")


@pytest.fixture
def registry(store):
    return Registry("shop")
