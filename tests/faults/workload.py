"""A seeded run of writes, and what a store must hold after any number of them."""

import json
import random
from functools import cache
from itertools import cycle
from typing import NamedTuple

import sessiontree
from sessiontree import Message
from sessiontree.importers import import_paths
from sessiontree.storage import connection, wal

_WEIGHTS = {
    "append": 6,
    "extend": 2,
    "checkpoint": 2,
    "compact": 4,
    "import": 2,
    "delete": 2,
    "fork": 1,
    "search": 1,
    "reopen": 2,
}


class Expected(NamedTuple):
    texts: tuple[str, ...] = ()
    generation: int = 0
    saved: int | None = None  # the metadata of the last checkpoint


class Operation(NamedTuple):
    """One commit at most, so that a store is in the state before it or the state after it."""

    kind: str
    name: str
    texts: tuple[str, ...]
    before: dict[str, Expected]
    after: dict[str, Expected]


@cache
def plan(seed, length):
    rng, state, operations = random.Random(seed), {}, []
    for number in range(length):
        (kind,) = rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        if len(state) < 2:
            kind = rng.choice(["create", "import"])
        elif len(state) > 5:
            kind = "delete"
        name = f"s{number}" if kind in ("create", "import") else rng.choice(sorted(state))
        if kind == "compact":  # Straight after twelve new messages, there is always work for it.
            last = operations[-1]
            kind, name = (kind, last.name) if len(last.texts) == 12 else ("extend", name)
        old = state.get(name, Expected())
        count = {"append": 1, "extend": 12, "checkpoint": 4, "import": 12}.get(kind, 0)
        texts = tuple(
            f"mark{number}x{i}x" + " word" * rng.choice([1, 30, 900]) for i in range(count)
        )
        after = state | {name: old._replace(texts=old.texts + texts)}
        if kind == "checkpoint":
            after[name] = after[name]._replace(saved=len(old.texts))
        elif kind == "compact":
            after[name] = old._replace(generation=old.generation + 1)
        elif kind == "delete":
            del after[name]
        elif kind == "fork":
            after[f"s{number}"] = old
        operations.append(Operation(kind, name, texts, state, after))
        state = after
    return operations


def checkpoint_often():
    connection.WAL_BYTES = wal.WAL_BYTES = 128 * 1024


def perform(path, operations, begin, acknowledge, journals=("wal",)):
    """Calls `begin(kind)` before each operation, and `acknowledge()` once it has returned.

    Each opening takes the next of the `journals`.
    """
    journals = cycle(journals)
    repo = sessiontree.open_sync(path, journal=next(journals))
    for operation in operations:
        begin(operation.kind)
        if operation.kind == "reopen":
            repo.close()
            repo = sessiontree.open_sync(path, journal=next(journals))
        else:
            apply(repo, operation)
        acknowledge()
    repo.close()


def apply(repo, operation):
    kind, name, texts, before, after = operation
    messages = [(Message.user, Message.assistant)[i % 2](text) for i, text in enumerate(texts)]
    session = _by_title(repo, name) if name in before else None
    if kind == "create":
        repo.create(title=name)
    elif kind == "import":
        _import(repo, name, texts)
    elif kind in ("append", "extend"):
        session.extend(messages)
    elif kind == "checkpoint":
        index = len(before[name].texts)
        session.checkpoint(index, messages, {"saved": index})
    elif kind == "compact":
        session.compact(lambda prompt: "A summary.", keep_last=2)
    elif kind == "delete":
        repo.delete(session.id)
    elif kind == "fork":
        session.fork(title=(after.keys() - before.keys()).pop())
    elif kind == "search":
        repo.search("word")


def observe(repo):
    state = {}
    for info in repo.sessions():
        session = repo.get(info.id)
        texts = tuple(entry.message.text for entry in session.history())
        state[info.title] = Expected(texts, len(session.windows()), info.metadata.get("saved"))
    return state


def check(path, operations, acknowledged):
    """Reopen after a crash. Return how many operations the store holds: those, or one more."""
    try:
        with sessiontree.open_sync(path) as repo:
            done = compare(repo, operations, acknowledged)
    except sessiontree.SessionTreeError as error:
        raise AssertionError(f"the store is unusable: {error}") from error
    stored = b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
    state = operations[done - 1].after if done else {}
    erased = _marks(o.texts for o in operations[:done]) - _marks(s.texts for s in state.values())
    assert not [mark for mark in erased if mark.encode() in stored], "erased text is on disk"
    return done


def compare(repo, operations, acknowledged):
    state = observe(repo)
    allowed = [*(operation.before for operation in operations), operations[-1].after]
    allowed = allowed[acknowledged : acknowledged + 2]
    assert state in allowed, f"the store is not as {acknowledged} acknowledged writes left it"
    assert repo.verify() == [], "the store is not sound"
    marks = _marks(expected.texts for expected in state.values())
    assert len(repo.search("word", limit=10**6)) == len(marks), "the index differs from the store"
    return acknowledged + allowed.index(state)


def _marks(groups):
    return {text.partition(" ")[0] for texts in groups for text in texts}


def _by_title(repo, name):
    return repo.get(next(info.id for info in repo.sessions() if info.title == name))


def _import(repo, name, texts):
    messages = [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]
    source = repo.path.with_name(f"{name}.json")
    source.write_text(json.dumps({"title": name, "messages": messages}))
    assert import_paths(repo, source).created
    source.unlink()
