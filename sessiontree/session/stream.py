"""Saving a reply while it arrives."""

from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec
from msgspec.structs import asdict, replace

from sessiontree.entry import Entry
from sessiontree.errors import ClosedError, LimitError, SessionTreeError
from sessiontree.model.details import Details
from sessiontree.model.ids import new_id
from sessiontree.model.message import Message
from sessiontree.model.new_entry import NewEntry
from sessiontree.model.parts import Part, Text
from sessiontree.model.values import MAX_BYTES, encode, encode_as
from sessiontree.modes import Handle, M, operation, scope
from sessiontree.session.base import SessionBase
from sessiontree.session.inputs import MessageInput, from_message
from sessiontree.session.shaping import option
from sessiontree.storage import drafts, owners


class Reply(Handle[M]):
    """A reply that is being streamed. Once it is sealed, `entry` is what it became."""

    def __init__(self, session: SessionBase[M], details: bytes) -> None:
        self.entry: Entry | None = None
        self._session = session
        self._runner = session._runner
        self._id = new_id()
        self._details = msgspec.json.decode(details, type=Details)
        self._room = MAX_BYTES - len(details) - 100
        self._sealed = False

    @operation
    async def write(self, chunk: str | Part) -> None:
        """Save a piece of text, of reasoning, or a whole part. It is on disk when this returns."""
        self._require_open()
        part = encode_as(Text(chunk) if isinstance(chunk, str) else chunk, Part, "chunk")
        if not isinstance(chunk, str):
            # It must fit as deep as it will lie, or the draft could never be sealed.
            encode(Message.assistant(chunk), "reply")
        if len(part) >= self._room:
            raise LimitError(f"the reply would pass the limit of {MAX_BYTES >> 20} MiB")
        self._room -= len(part) + 1
        await self._runner.write(lambda db: drafts.add(db, self._session.id, self._id, part))

    @operation
    async def finish(
        self, message: MessageInput, *, format: str | None = None, details: Details | None = None
    ) -> Entry:
        """Seal the reply as the provider's complete `message`, in place of the chunks.

        `details` are laid over those that were given to `stream`.
        """
        self._require_open()
        given, unset = option(details, Details, "details"), Details()
        changes = {n: getattr(given, n) for n, v in asdict(unset).items() if getattr(given, n) != v}
        both = replace(self._details, **changes)
        await self._seal(from_message(message, format, None if both == unset else both))
        assert self.entry
        return self.entry

    async def _seal(self, final: list[NewEntry] | None, interrupted: bool = False) -> None:
        self.entry = await self._session._write(
            lambda head: drafts.seal(head, self._id, final, interrupted), firm=True
        )
        self._sealed = True

    def _require_open(self) -> None:
        if self._sealed:
            raise ClosedError("the reply is already sealed", session_id=self._session.id)


class Streaming(SessionBase[M]):
    @scope
    async def stream(self, *, details: Details | None = None) -> AsyncIterator[Reply[M]]:
        """Save an assistant reply chunk by chunk, and seal it as one entry at the end.

        It follows the leaf as of now; if other messages come first, it becomes a branch. After an
        error, a cancellation or a crash, what was written is sealed and marked `interrupted`.
        """
        details = option(details, Details, "details")
        from_message(Message.assistant(), None, details)  # Refuse now what sealing would refuse.
        encoded = encode_as(details, Details, "details")
        reply = Reply(self, encoded)
        owners.held[reply._id] = self._runner.database
        try:
            await self._write(lambda head: drafts.begin(head, reply._id, encoded))
            try:
                yield reply
            except GeneratorExit:
                raise  # Its event loop is gone, so nothing can be awaited.
            except BaseException:
                if not reply._sealed:
                    with suppress(SessionTreeError):  # The next use of the session seals it.
                        await reply._seal(None, interrupted=True)
                raise
            if not reply._sealed:
                await reply._seal(None)
        finally:
            reply._sealed = True
            del owners.held[reply._id]

    @operation
    async def drafts(self) -> list[Message]:
        """The replies that are being streamed right now, by any process, as far as they go."""
        return await self._read(
            lambda head: [drafts.message(head.db, id) for id in drafts.ids_of(head)]
        )
