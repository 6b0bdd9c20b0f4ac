import pytest

from sessiontree import Message
from sessiontree.transfer import NewEntry, Transfer


def plant(repo, parents, leaf):
    """Store a tree in which entry `n` is under `parents[n]`."""
    body = b'{"role": "user", "content": "x"}'
    entries = [
        NewEntry("message", "openai-chat", body, "user", entry_id=f"{n}", parent_entry_id=parent)
        for n, parent in enumerate(None if p is None else f"{p}" for p in parents)
    ]
    repo.merge(Transfer(entries=entries, leaf_id=f"{leaf}", key="k"))


def drawing(result):
    return [row.split(" user ")[0] for row in result.lines[1:]]


def test_branches_labels_forks_windows_and_the_leaf_are_drawn(run, chat):
    chat.label("entry-wrong", "first try")
    chat.exclude("entry-result")
    fork = chat.fork(at="entry-call")
    window = chat.start_window(summary="So far.")
    assert run("tree", "primes").lines == [
        f"{chat.id[-8:]} 6 entries, 2 branches  On primes",
        "● question user      Name a prime.",
        "├─○ ry-wrong assistant [first try] Nine.",
        f"● try-call assistant (fork {fork.id[-8:]}) sieve(up_to: 30)",
        "● y-result tool      (excluded) 2 3 5 7 11 13 17",
        "● ry-right assistant Seven.",
        f"◆ {chat.leaf().entry_id[-8:]} compaction ◀ leaf"
        f" window 1, {window.tokens_before:,} → {window.tokens_after:,} tokens",
    ]


def test_side_branches_nest_and_the_current_path_stays_straight(run, sync_repo):
    plant(sync_repo, [None, None, 1, 2, 2, 4, 1], leaf=6)
    assert drawing(run("tree", "k")) == [
        "├─○ 0",
        "● 1",
        "├─○ 2",
        "│ ├─○ 3",
        "│ ○ 4",
        "│ ○ 5",
        "● 6",
    ]


def test_long_runs_fold_around_what_is_notable(run, sync_session):
    entries = sync_session.extend(Message.user(f"m{number}") for number in range(100))
    sync_session.label(entries[50].entry_id, "half")
    ends = [row.split()[-1] for row in run("tree", sync_session.id).lines[1:]]
    assert " ".join(ends) == "m0 m1 more m48 m49 m50 m51 m52 more m97 m98 m99"
    assert "┊ 46 more" in run("tree", sync_session.id).lines
    assert len(run("tree", sync_session.id, "--all").lines) == 101


@pytest.mark.parametrize("leaf", [0, 3999])
def test_a_regenerate_at_every_turn_does_not_drift_right(run, sync_repo, leaf):
    plant(sync_repo, [None, *(n - 1 if n % 2 else n - 2 for n in range(1, 4000))], leaf)
    rows = drawing(run("tree", "k"))
    assert len(rows) == 4000
    assert max(map(len, rows)) <= len("├─○ 3999")


def test_json_has_every_entry(run, chat):
    entries = run("tree", "primes", "--json").json["entries"]
    assert [entry["entry_id"] for entry in entries if not entry["on_path"]] == ["entry-wrong"]
    assert entries[1]["parent_entry_id"] == "entry-question"


def test_an_empty_session_has_only_a_heading(run, sync_session):
    assert len(run("tree", sync_session.id).lines) == 1
