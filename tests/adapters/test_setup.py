"""What happens before an adapter is used, and the examples."""

import importlib
import runpy
import sys

import pytest

from sessiontree.adapters.claude_agent import TreeSessionStore
from sessiontree.adapters.openai_agents import TreeSession
from sessiontree.adapters.pydantic_ai import TreeConversationStore
from sessiontree.errors import InvalidInputError, MissingExtraError

FRAMEWORKS = {
    "openai_agents": "agents",
    "pydantic_ai": "pydantic_ai.conversation_store",
    "claude_agent": "claude_agent_sdk",
}


@pytest.mark.parametrize("adapter", FRAMEWORKS)
def test_a_missing_framework_names_the_extra(adapter, monkeypatch):
    monkeypatch.setitem(sys.modules, FRAMEWORKS[adapter], None)
    monkeypatch.delitem(sys.modules, f"sessiontree.adapters.{adapter}")
    with pytest.raises(MissingExtraError, match=rf"sessiontree\[{adapter.replace('_', '-')}\]"):
        importlib.import_module(f"sessiontree.adapters.{adapter}")


@pytest.mark.parametrize("adapter", [TreeSession, TreeConversationStore, TreeSessionStore])
def test_anything_but_an_async_handle_is_refused(adapter, sync_repo, sync_session):
    for wrong in (sync_repo, sync_session, "chat.db"):
        with pytest.raises(InvalidInputError, match="must be an async"):
            adapter(wrong)


@pytest.mark.parametrize("adapter", FRAMEWORKS)
def test_the_example_runs(adapter, pytestconfig, capsys):
    runpy.run_path(pytestconfig.rootpath / f"examples/{adapter}_example.py", run_name="__main__")
    assert "fork" in capsys.readouterr().out
