"""Stores of a given number of entries, in shapes that stress different parts of the tree.

Each function fills a repository and returns the session to measure.
"""

from sessiontree import Image, Message

BATCH = 5000


def say(number):
    role = Message.assistant if number % 2 else Message.user
    return role(f"Message {number}, which is about as long as a short line of a chat is.")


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
    for _ in range(0, size - 500, BATCH):
        count = min(BATCH, size - 500) // 10
        repo.atomic(lambda inner, count=count: [fill(inner.create(), 10) for _ in range(count)])
    return fill(repo.create(), 500)


def images(repo, size):
    """a 5 MB image per 10,000 entries"""
    session = repo.create()
    for start in range(0, size, 10_000):
        session.append(Message.user(Image("A" * 5_000_000, mime_type="image/png")))
        fill(session, min(10_000, size - start) - 1)
    return session


SHAPES = [chain, regenerated, siblings, forks, sessions, images]
