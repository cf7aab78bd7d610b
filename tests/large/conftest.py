import pytest

from unjoin.discovery.large import store


@pytest.fixture
def tiny_samples(monkeypatch):
    """Lets a table of three rows be too large."""
    monkeypatch.setattr(store, "LEAST_ROWS", 2)


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(store, "LEAST_ROWS", 600)
