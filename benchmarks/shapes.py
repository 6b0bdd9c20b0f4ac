"""Stores of a given number of entries, in shapes that stress different parts of the tree.

Each function fills a repository and returns the session to measure.
"""

from functools import partial

from sessiontree import Image, Message, Usage

BATCH = 5000


def say(number):
    text = f"Message {number}, which is about as long as a short line of a chat is."
    if number % 10 == 9:
        return Message.assistant(text, usage=Usage(input=100, output=20))
    return Message.assistant(text) if number % 2 else Message.user(text)


def fill(session, count):
    for start in range(0, count, BATCH):
        session.extend(map(say, range(start, min(start + BATCH, count))))
    return session


def chain(repo, size):
    """one deep chain"""
    return fill(repo.create(), size)


def regenerated(repo, size):
    """a regenerate at every turn"""
    session = repo.create()
    for start in range(0, size // 3, BATCH):
        with session.transaction() as tx:
            for number in range(start, min(start + BATCH, size // 3)):
                tx.extend([say(2 * number), say(1)])
                tx.pop()
                tx.append(say(2 * number + 1))
    return session


def siblings(repo, size):
    """1 in 100 entries siblings"""
    session = fill(repo.create(), size - size // 100 - 200)
    parent = session.leaf().entry_id
    with session.transaction() as tx:
        for number in range(size // 100):
            tx.append(say(number), parent=parent)
    return fill(session, 200)


def forks(repo, size):
    """forks of forks, 1 per 1,000 entries"""
    session = repo.create()
    for _ in range(size // 1000):
        source, session = session, fill(session, 999).fork()
        source.append(say(0))  # The fork must now start a run of its own.
    return session


def sessions(repo, size):
    """1 session per 10 entries"""

    def create(inner, numbers):
        for n in numbers:
            fields = {"tags": [f"group-{n // 10}"], "metadata": {"user": n // 10}}
            fill(inner.create(title=f"Session number {n}.", **fields), 10)

    numbers = range((size - 500) // 10)
    for start in numbers[::BATCH]:
        repo.atomic(partial(create, numbers=numbers[start : start + BATCH]))
    return fill(repo.create(), 500)


def images(repo, size):
    """a 5 MB image per 10,000 entries"""
    session = repo.create()
    for start in range(0, size, 10_000):
        session.append(Message.user(Image("A" * 5_000_000, mime_type="image/png")))
        fill(session, min(10_000, size - start) - 1)
    return session


SHAPES = [chain, regenerated, siblings, forks, sessions, images]
