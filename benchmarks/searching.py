"""Search against a LIKE scan: scripts/bench searching [MESSAGES, by default 1000000]"""

import asyncio
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from itertools import accumulate, pairwise
from pathlib import Path

import sessiontree
from benchmarks.harness import compare, duration, heading, race, row
from sessiontree import Message

PER_SESSION = 1000
RARE = "zyzzyva"


def fill(repo, count):
    """Messages of about 40 words, whose frequencies follow Zipf's law. Return the words by rank."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(3, 9))) for _ in range(50_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for first in range(0, count, PER_SESSION):
        texts = [
            " ".join(rng.choices(words, cum_weights=weights, k=rng.randint(5, 75)))
            for _ in range(PER_SESSION)
        ]
        if first % (count // 5) < PER_SESSION:
            texts[0] += f" {RARE}"
        session = repo.create()
        session.extend(map(Message.user, texts))
    return words, session


async def main(folder, count):
    path = Path(folder, "search.db")
    with sessiontree.open_sync(path) as repo, closing(sqlite3.connect(path)) as db:
        words, session = fill(repo, count)
        size, times = repo.stats().file_bytes, [time.perf_counter()]
        repo.search(RARE, progress=lambda *_: times.append(time.perf_counter()))
        heading(f"First search of {count:,} messages", "Longest batch", "File before", "After")
        row(
            duration(times[-1] - times[0]),
            duration(max(end - start for start, end in pairwise(times))),
            f"{size / 1e6:.0f} MB",
            f"{repo.stats().file_bytes / 1e6:.0f} MB",
        )

        def scan(word):
            sql = "SELECT count(*) FROM entries WHERE body LIKE ?"
            return db.execute(sql, (f"%{word}%",)).fetchone()[0]

        async def measure(name, word, target=None, **filters):
            assert repo.search(word, **filters)
            ours, like = await race(
                lambda _: repo.search(word, **filters), lambda _: scan(word), rounds=5
            )
            compare(f"{name}, in {scan(word):,} messages", ours, like, target)

        heading("Work", "sessiontree", "LIKE scan", "Ratio", "Target")
        await measure("A rare word", RARE, target=50)
        await measure("The 1,000th word", words[999])
        await measure("The commonest word", words[0])
        await measure("The commonest word, one session searched", words[0], session=session.id)

        start = time.perf_counter()
        repo.delete(session.id)
        heading("Deleting one session, with its scrub")
        row(duration(time.perf_counter() - start))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(folder, int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
