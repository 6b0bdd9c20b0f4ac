import threading

import pytest

from tests.agent.provider import Provider


@pytest.fixture
def provider(tmp_path, monkeypatch):
    """Points both SDKs, here and in child processes, at a server that must reject nothing."""
    with Provider() as server:
        for name in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{name}_BASE_URL", server.url)
            monkeypatch.setenv(f"{name}_API_KEY", "unused")
        monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        (tmp_path / "notes.txt").write_text("a line of notes\n" * 100)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.released.set()
        server.shutdown()
    assert server.rejected == []
