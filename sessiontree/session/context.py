"""The session's context: what the model sees, and the writes that shape it.

Reads and multi-step operations are `@operation async def` methods of `ContextOperations`. They
await only `self._read(look)`, `self._write(change)` and `self._runner.call(callback, ...)`. A
single write is a `@write` method of `ContextWrites`, which transactions get as well.
`views.window(head, head.leaf)` gives the cached window, `head.append(NewEntry(...))` adds an entry,
and `head.context_replaced()` raises the revision.
"""

from sessiontree.modes import M
from sessiontree.session.base import SessionBase


class ContextWrites:
    pass


class ContextOperations(SessionBase[M]):
    pass
