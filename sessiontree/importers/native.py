"""Reads the package's own export."""

from collections.abc import Iterator
from typing import Any

import msgspec

from sessiontree import Details
from sessiontree.errors import InvalidInputError
from sessiontree.exporters import records
from sessiontree.exporters.records import End, EntryRecord, Header, SessionRecord
from sessiontree.importers.job import Job
from sessiontree.importers.reading import ANY, parse
from sessiontree.importers.tree import time_of
from sessiontree.transfer import NewEntry, Transfer, checked_body, encode_parsed

NAME = "sessiontree"

_Record = Header | EntryRecord | SessionRecord | End
_records: msgspec.json.Decoder[_Record] = msgspec.json.Decoder(_Record)
_details = msgspec.json.Decoder(Details)
_KNOWN = ("sessiontree", "entry", "session", "end")


def recognises(record: dict[str, Any]) -> bool:
    if record.get("type") == "entry":
        return record.keys() >= {"id", "parent", "kind", "format"}
    return record.get("type") == "sessiontree"


def read(job: Job) -> Iterator[Transfer]:
    spool, is_damaged, has_header, has_end = job.spool(), False, False, False
    for line in job.reader.lines():
        try:
            record = job.reader.record(line, _records, _KNOWN)
            if isinstance(record, EntryRecord) and has_header:
                spool.append(_entry(record))
            elif isinstance(record, SessionRecord):
                _check_times(record)
        except InvalidInputError as error:
            if not has_header:
                raise
            job.fail(str(error))
            spool, is_damaged = job.spool(), not line.startswith(b'{"type":"session"')
            continue
        has_end = isinstance(record, End) or (has_end and record is None)
        if isinstance(record, Header):
            if record.version != records.VERSION:
                raise InvalidInputError(
                    f"this export has version {record.version}, and this release reads"
                    f" version {records.VERSION}: upgrade sessiontree"
                )
            has_header = True
        elif not has_header:
            raise InvalidInputError("the export's header is missing")
        elif isinstance(record, SessionRecord):
            if not is_damaged:
                yield Transfer(
                    entries=spool,
                    leaf_id=record.leaf,
                    tip_ids=record.tips,
                    labels=record.labels,
                    excluded_ids=record.excluded,
                    **{name: getattr(record, name) for name in records.SAME_FIELDS},
                )
            spool, is_damaged = job.spool(), False
    if not (has_end or is_damaged):
        raise InvalidInputError("the export is cut short: sessions after this line are missing")


def _check_times(record: SessionRecord) -> None:
    for time in (record.created_at, record.updated_at):
        if time_of(time.isoformat()) is None:
            raise InvalidInputError(f"the time {time} is out of range")


def _entry(record: EntryRecord) -> NewEntry:
    body, role = checked_body(record.kind, record.format, parse(record.data, ANY))
    details = None
    if record.details:
        parse(record.details, _details)
        details = encode_parsed(parse(record.details, ANY))
    return NewEntry(
        record.kind, record.format, body, role, details, record.message_id, record.id,
        record.parent, record.created_us, record.skipped,
    )  # fmt: skip
