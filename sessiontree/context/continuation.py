"""What to send after a response that the provider has kept."""

import msgspec

from sessiontree.context.dialects import dialect_of
from sessiontree.context.items import is_stale
from sessiontree.context.render import sequenced
from sessiontree.context.window import Window
from sessiontree.formats import openai_responses
from sessiontree.formats.fields import Json


def input_after(window: Window, covered_seq: int) -> list[Json] | None:
    """The Responses items after an entry, or None if they do not simply extend what it saw."""
    sequence = sequenced(window.items, dialect_of(openai_responses.FORMAT), window.memos)
    atoms = sequence.atoms
    own = [i for i, atom in enumerate(atoms) if atom.entry.seq == covered_seq and not atom.made_up]
    if not own or is_stale(atoms[own[-1]].entry) or sequence.repairs(after_seq=covered_seq - 1):
        return None
    new = atoms[own[-1] + 1 :]
    is_plain = not any(
        atom.made_up or sequence.stored_ids.keys() & atom.ids or atom.entry.details.interrupted
        for atom in (atoms[own[-1]], *new)
    )
    items: list[Json] = msgspec.to_builtins([atom.data for atom in new])
    return items if is_plain else None
