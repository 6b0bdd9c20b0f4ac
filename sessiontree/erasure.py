"""Finishing an erasure: the part after its commit, which gets the old bytes off the disk."""

from functools import partial

from sessiontree.errors import ScrubPendingError, StoreError
from sessiontree.runners import NestedRunner, Runner
from sessiontree.storage import scrub
from sessiontree.storage.connection import Connection

_LONGEST_WAIT = 5.0


async def finish(runner: Runner, *, wait: bool = True) -> int:
    """Scrub if that is pending. Return the number of bytes that went back to the system."""
    database = runner.database
    if isinstance(runner, NestedRunner):
        runner.owes_scrub = True
        return 0
    if not await runner.read(_forget_if_pending):
        return 0
    size = scrub.bytes_on_disk(database)
    try:
        erasures = await runner.offload(partial(scrub.rewrite, database))
        # Only the waits for readers count: an attempt can also wait out another's erasure.
        left, patience = min(database.settings.timeout, _LONGEST_WAIT) * wait, 0.0
        while not await runner.offload(partial(scrub.clear_wal, database, erasures, patience)):
            if left <= 0:
                raise StoreError("a reader is still using the old pages")
            patience = min(2 * patience + 0.005, 0.5)
            left -= 2 * patience  # It is slept here, and then in the attempt.
            await runner.sleep(patience)
    except StoreError as error:
        raise ScrubPendingError(
            f"the erasure is committed, but its text may still be on disk ({error});"
            " call repo.scrub(), or it is finished when the store is next opened"
        ) from error
    return max(size - scrub.bytes_on_disk(database), 0)


def _forget_if_pending(db: Connection) -> bool:
    if pending := scrub.is_pending(db):
        db.cache.clear()
    return pending
