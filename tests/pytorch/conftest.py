import pytest


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="torch is optional, and is not installed")
