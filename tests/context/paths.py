"""Paths built in memory, for testing the pure engine without a file."""

import msgspec

from sessiontree.context.view import Context
from sessiontree.entry import Entry
from sessiontree.formats import ingest
from tests.provider_rules import problems

FORMATS = ("openai-chat", "openai-responses", "anthropic")


class Path(list):
    def add(self, value, format=None, details=None):
        for new in ingest(value, format, details):
            self._push("message", new.format, new.details, new.body)
        return self[-1]

    def state(self, kind, body):
        return self._push(kind, "sessiontree", None, msgspec.json.encode(body))

    def context(self, excluded=()):
        return Context.of_path(self, excluded)

    def _push(self, kind, format, details, body):
        parent = self[-1].entry_id if self else None
        self.append(Entry(len(self) + 1, f"e{len(self)}", parent, kind, format, 0, details, body))
        return self[-1]


def path_of(*values, format=None):
    path = Path()
    for value in values:
        path.add(value, format)
    return path


def sent(context, format, **options):
    """The messages of a request, which must obey the provider's rules."""
    request = context.render(format, **options)
    assert problems(format, request) == []
    return request["input" if format == "openai-responses" else "messages"]


def rendered(format, *values, stored_as=None):
    return sent(path_of(*values, format=stored_as or format).context(), format)


def kinds(context, format=None):
    return [repair.kind for repair in context.repairs(format)]
