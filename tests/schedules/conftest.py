import pytest


@pytest.fixture
def literal(monkeypatch):
    """The compiler builds each loop exactly as it is scheduled."""
    monkeypatch.setenv("HALOGEN_LITERAL", "1")
