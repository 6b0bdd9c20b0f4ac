"""SIGKILL at random moments. The store must hold what was acknowledged, and nothing by halves."""

import random
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from itertools import count, cycle, islice

import pytest

import sessiontree
from sessiontree.storage import migrate, wal
from tests.faults import children, revisions, unprotected, workload
from tests.faults.form import sized

TARGETS = ["append", "extend", "checkpoint", "WAL checkpoint", "compact", "delete", "import"]
JOURNALS = [["wal"], ["wal"], ["wal", "rollback"], ["wal"], ["rollback"]]
LENGTH = 150


def work(path, seed, start, protection):
    unprotected.switch_off(protection)
    workload.checkpoint_often()
    announce(wal, "_checkpoint_and_unlock", "WAL checkpoint")
    done = count(start + 1)
    workload.perform(
        path,
        workload.plan(seed, LENGTH)[start:],
        children.report,
        lambda: children.report(next(done)),
        JOURNALS[seed % len(JOURNALS)],
    )


def announce(module, name, label):
    function = getattr(module, name)

    def announced(*args):
        children.report(label)
        return function(*args)

    setattr(module, name, announced)


def kill_writers(folder, kills, protection=None):
    """One store is killed again and again, so that recoveries build on each other."""
    rng, targets, interrupted = random.Random(0), cycle(TARGETS), Counter()
    seeds = count()
    while interrupted.total() < kills:
        path, done = folder / f"{(seed := next(seeds))}.db", 0
        while done < LENGTH and interrupted.total() < kills:
            target = next(targets)
            with children.Child(work, path, seed, done, protection) as child:
                reports = [child.receive()]
                while reports[-1] not in (target, None):
                    reports.append(child.receive())
                time.sleep(rng.random() ** 2 * (0.02 if target == "delete" else 0.003))
                reports += child.kill()
            acknowledged = max((r for r in reports if isinstance(r, int)), default=done)
            done = workload.check(path, workload.plan(seed, LENGTH), acknowledged)
            if reports[-1] is None:
                break
            if isinstance(reports[-1], str):
                interrupted[reports[-1]] += 1
    return interrupted


def test_a_killed_writer_loses_nothing_acknowledged(tmp_path):
    print("Kills during:", dict(kill_writers(tmp_path, sized(28, 850))))


@pytest.mark.parametrize(
    ("protection", "failure"),
    [(unprotected.transactions, "the store is"), (unprotected.scrubbing, "erased text")],
)
def test_the_kills_find_a_missing_protection(tmp_path, protection, failure, monkeypatch):
    if protection is unprotected.scrubbing:
        protection(monkeypatch)  # Reopening would finish the scrub.
    with pytest.raises(AssertionError, match=failure):
        kill_writers(tmp_path, 200, protection)


def upgrade(path, folder, protection):
    unprotected.switch_off(protection)
    announce(migrate, "_run_alembic", "migration")
    with revisions.next_release(folder):
        sessiontree.open_sync(path).close()


def kill_upgrades(folder, protection=None):
    """Yield the schema version that each kill leaves, on a new path or an older file in turn."""
    rng, migrations = random.Random(0), revisions.write_next(folder)
    operations, old = workload.plan(0, 20), folder / "old.db"
    workload.perform(old, operations, lambda kind: None, lambda: None)
    longest = 0.1
    for number in count():
        path, is_old = folder / f"{number}.db", number % 2
        if is_old:
            shutil.copy(old, path)
        with children.Child(upgrade, path, migrations, protection) as child:
            child.receive()
            finished = child.has_reported(within=rng.uniform(0, longest))
        longest *= 0.8 if finished else 1.05  # Follows the speed of the machine.
        with closing(sqlite3.connect(path)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
        with revisions.next_release(migrations):
            workload.check(path, operations, len(operations) if is_old else 0)
        if not finished:
            yield version


def test_a_killed_migration_is_whole_or_absent(tmp_path):
    versions = Counter(islice(kill_upgrades(tmp_path), sized(6, 150)))
    print("Kills during migrations, by the schema version left:", dict(versions))
    assert versions[0] + versions[revisions.CURRENT], "every kill came after the commit"


def test_the_kills_find_a_migration_that_is_not_one_transaction(tmp_path):
    with pytest.raises(AssertionError, match="the store is"):
        list(islice(kill_upgrades(tmp_path, unprotected.transactions), 200))
