"""aiosqlite's worker thread, given whole transactions instead of single statements.

aiosqlite has no public call for that, so this is the one place that uses its private names.
"""

from collections import deque
from collections.abc import Callable

import aiosqlite
from aiosqlite.core import _STOP_RUNNING_SENTINEL


class Worker(aiosqlite.Connection):
    def __init__(self, name: str) -> None:
        # The lanes own the connections, because they must be able to close them before a fork.
        super().__init__(connector=None, iter_chunk_size=0)  # type: ignore[arg-type]
        self._tasks: deque[Callable[[], object]] = deque()
        self._thread.name = name
        self._thread.daemon = True  # A script that forgets to close must still exit.
        self._thread.start()

    def post(self, task: Callable[[], object]) -> None:
        """Run `task` after those before it. It reports its own result.

        A future given to aiosqlite would kill the thread if its event loop closed meanwhile. And
        the thread keeps the last function that it ran alive, so it is not given `task` itself.
        """
        self._tasks.append(task)
        self._tx.put_nowait((None, self._run_next))

    def finish(self) -> None:
        """Let the thread end, once it has run what is posted."""
        self._tx.put_nowait((None, lambda: _STOP_RUNNING_SENTINEL))

    def join(self) -> None:
        self._thread.join()

    def _run_next(self) -> None:
        self._tasks.popleft()()
