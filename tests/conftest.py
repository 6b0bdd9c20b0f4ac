"""Fixtures: real SQLite files, each checked with `verify()` when its test ends."""

import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import sessiontree

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keep every default location away from the real home folder."""
    home = tmp_path_factory.getbasetemp() / "home"
    for name in ("HOME", "USERPROFILE", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.delenv("SESSIONTREE_DB", raising=False)


@pytest.fixture(scope="session")
def blank_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("blank") / "blank.db"
    sessiontree.open_sync(path).close()
    return path


@pytest.fixture
def unchecked_path(tmp_path, blank_store):
    """An empty store, for tests that damage it on purpose."""
    return Path(shutil.copy(blank_store, tmp_path / "chat.db"))


@pytest.fixture
def path(unchecked_path):
    yield unchecked_path
    with sessiontree.open_sync(unchecked_path, read_only=True) as repo:
        assert repo.verify() == []


@pytest.fixture
async def repo(path):
    async with sessiontree.open(path) as repo:
        yield repo


@pytest.fixture
async def session(repo):
    return await repo.create()


@pytest.fixture
def sync_repo(path):
    with sessiontree.open_sync(path) as repo:
        yield repo


@pytest.fixture
def sync_session(sync_repo):
    return sync_repo.create()


@pytest.fixture(scope="session")
def transcripts():
    """Real files that are kept outside the project."""
    folder = Path(__file__).parents[2] / "shared" / "transcripts"
    if not folder.is_dir():
        pytest.skip("the real transcripts are not beside this checkout")
    return folder
