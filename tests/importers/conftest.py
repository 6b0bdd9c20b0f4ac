import pytest

from sessiontree.importers import import_paths
from tests.importers.samples import write


@pytest.fixture
def file(tmp_path):
    (tmp_path / "history").mkdir()
    return tmp_path / "history" / "log.jsonl"


@pytest.fixture
def load(sync_repo, file):
    """Import records as one file without fault, and give its first session."""

    def load(records):
        load.report = import_paths(sync_repo, write(file, records))
        assert load.report.errors == []
        return sync_repo.get(load.report.files[0].sessions[0].session_id)

    return load
