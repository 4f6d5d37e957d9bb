import pytest

from hmmseg.model import registry, storage


@pytest.fixture
def no_entry_points(monkeypatch):
    """Hide the separately installed models, as in a plain installation."""
    monkeypatch.setattr(registry, "ENTRY_POINT_GROUP", "hmmseg.test_models")
    monkeypatch.setattr(storage, "_installed_models", {})
