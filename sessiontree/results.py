"""The types that operations return, for annotations. Only the package makes them."""

from sessiontree.model.details import ClipReport
from sessiontree.model.records import (
    Change,
    Hit,
    Node,
    Problem,
    Redaction,
    Stats,
    Status,
    UsageRow,
)
from sessiontree.repository.watch import Watch
from sessiontree.session import Transaction
from sessiontree.session.context import WindowInfo
from sessiontree.session.reads import Diff, Siblings
from sessiontree.session.steps import Step
from sessiontree.session.stream import Reply
from sessiontree.session.turn import Turn

__all__ = [
    "Change",
    "ClipReport",
    "Diff",
    "Hit",
    "Node",
    "Problem",
    "Redaction",
    "Reply",
    "Siblings",
    "Stats",
    "Status",
    "Step",
    "Transaction",
    "Turn",
    "UsageRow",
    "Watch",
    "WindowInfo",
]
