"""Whatever a file holds, it is imported soundly or reported. Set FUZZ_ROUNDS for a longer run."""

import io
import json
import os
import random
import shutil
import zipfile

import pytest

import sessiontree
from sessiontree.exporters import export_jsonl
from sessiontree.importers import import_paths
from tests.importers.samples import ALL, PI, write

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))

ODD = [None, True, -1, 2**70, 1e300, "", "\ud800", "\0", "root", "ask", "user", "message", [], {}]
ODD += [[None], [{}], {"type": []}, [{"type": "text"}], "9999-12-31T23:59:59-23:00", "0001-01-01"]


def mutate(value, rng):
    """Replace or remove one value, at any depth."""
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], (dict, list)) and rng.random() < 0.85:
        mutate(value[key], rng)
    elif rng.random() < 0.2:
        del value[key]
    else:
        value[key] = json.loads(json.dumps(rng.choice(ODD)))


@pytest.fixture
def check_import(blank_store, tmp_path):
    def check_import(file):
        with sessiontree.open_sync(shutil.copy(blank_store, tmp_path / "fuzz.db")) as repo:
            report = import_paths(repo, file)
            assert repo.verify() == []
            for info in repo.sessions(archived=None):
                repo.get(info.id).context().render("anthropic")
            repo.usage("day")
            export_jsonl(repo, io.BytesIO())
        return bool(report.errors)

    return check_import


@pytest.mark.parametrize("format", [*ALL, "sessiontree"])
def test_records_with_odd_values(load, sync_repo, file, check_import, format):
    if format in ALL:
        write(file, ALL[format])
    else:
        load(PI).fork()
        export_jsonl(sync_repo, file)
    lines, rng, failed = file.read_text().splitlines(), random.Random(format), set()
    for _ in range(ROUNDS):
        records = list(map(json.loads, lines))
        for _ in range(rng.randint(1, 3)):
            if records:
                mutate(records, rng)
        if rng.random() < 0.1:
            rng.shuffle(records)
        failed.add(check_import(write(file, records)))
    assert failed == {True, False}


@pytest.mark.parametrize("zipped", [False, True])
def test_files_with_odd_bytes(file, check_import, zipped):
    rng, failed = random.Random(zipped), set()
    for _ in range(ROUNDS):
        content = write(file, rng.choice(list(ALL.values()))).read_bytes()
        if zipped:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo("log"), content, zipfile.ZIP_DEFLATED)
        mangled = bytearray(file.read_bytes())
        for _ in range(rng.randint(1, 3)):
            mangled[rng.randrange(len(mangled))] = rng.randrange(256)
        file.write_bytes(mangled)
        failed.add(check_import(file))
    assert failed == {True, False}
