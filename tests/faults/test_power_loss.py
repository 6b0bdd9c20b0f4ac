"""Record a run's writes and syncs, rebuild the files as a power cut may leave them, and reopen."""

import random
import shutil
from itertools import count

import pytest

from tests.faults import children, shim, unprotected, workload
from tests.faults.disk import Folder
from tests.faults.form import sized

LENGTH = 40


def record(path, log, seed, journal, protection):
    unprotected.switch_off(protection)
    workload.checkpoint_often()
    shim.record_to(log)
    done = count(1)
    workload.perform(
        path,
        workload.plan(seed, LENGTH),
        lambda kind: None,
        lambda: shim.acknowledge(next(done)),
        journal.split(" and "),
    )


def cut_the_power(folder, library, seed, cuts, journal, protection=None):
    """The run starts from no file at all, so the first migration is cut too."""
    live, log, rng = folder / f"live{seed}", folder / f"log{seed}", random.Random(seed)
    live.mkdir()
    children.run(record, live / "chat.db", log, seed, journal, protection, preload=library)
    events = list(shim.events(log))
    # Most is at stake just before a sync, and just after an acknowledgement.
    tense = [i for i, e in enumerate(events[:-1]) if e.kind == "A" or events[i + 1].kind == "S"]
    moments = set(rng.sample(tense, cuts // 2))
    moments |= set(rng.sample(sorted(set(range(len(events))) - moments), cuts - len(moments)))
    disk, acknowledged = Folder(live), 0
    for moment, event in enumerate(events):
        if event.kind == "A":
            acknowledged = event.number
        else:
            disk.play(event)
        if moment in moments:
            (rebuilt := folder / "rebuilt").mkdir()
            disk.after_power_loss(rng, rebuilt)
            workload.check(rebuilt / "chat.db", workload.plan(seed, LENGTH), acknowledged)
            shutil.rmtree(rebuilt)
    if disk.as_written() != {file.name: file.read_bytes() for file in live.iterdir()}:
        raise RuntimeError("the shim did not see every write")
    return len(events)


@pytest.mark.parametrize(
    ("journal", "runs"),
    [("wal", sized(1, 6)), ("rollback", sized(1, 2)), ("wal and rollback", sized(1, 2))],
)
def test_a_power_cut_loses_nothing_acknowledged(tmp_path, shim_library, journal, runs):
    cuts = sized(30, 100)
    events = sum(cut_the_power(tmp_path, shim_library, seed, cuts, journal) for seed in range(runs))
    print(f"Power cuts with journal={journal}: {runs * cuts}, among {events} file operations")


@pytest.mark.parametrize(
    ("journal", "protection"),
    [("wal", unprotected.syncing_each_commit), ("rollback", unprotected.syncing_the_folder)],
)
def test_the_cuts_find_a_missing_sync(tmp_path, shim_library, journal, protection):
    with pytest.raises(AssertionError, match="the store is"):
        cut_the_power(tmp_path, shim_library, 0, 100, journal, protection)
