"""Keeps the frameworks off the network."""

import pytest
from agents import set_tracing_disabled
from pydantic_ai import models


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    monkeypatch.setattr(models, "ALLOW_MODEL_REQUESTS", False)
    set_tracing_disabled(True)
