"""An agent's conversations in one SQLite file, as a tree.

Entries never change, and a session is a pointer to one of them. Branching, forking, truncating and
compacting move pointers or add entries, so none of them destroys anything.
"""

from sessiontree import errors
from sessiontree.context import Clip, CompactionPolicy, Context, Estimator, PrunePolicy
from sessiontree.entry import Entry
from sessiontree.errors import SessionTreeError
from sessiontree.model.details import Activity, Chip, ControlSignal, Details, Target, Usage
from sessiontree.model.message import Message
from sessiontree.model.parts import (
    Attachment,
    File,
    Image,
    Instructions,
    Opaque,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from sessiontree.model.records import SessionInfo
from sessiontree.modes import Sync
from sessiontree.repository import Repository
from sessiontree.repository.opening import open, open_sync
from sessiontree.retry import RetryPolicy
from sessiontree.session import Session

__all__ = [
    "Activity",
    "Attachment",
    "Chip",
    "Clip",
    "CompactionPolicy",
    "Context",
    "ControlSignal",
    "Details",
    "Entry",
    "Estimator",
    "File",
    "Image",
    "Instructions",
    "Message",
    "Opaque",
    "PrunePolicy",
    "Reasoning",
    "Repository",
    "RetryPolicy",
    "Session",
    "SessionInfo",
    "SessionTreeError",
    "Sync",
    "Target",
    "Text",
    "ToolCall",
    "ToolResult",
    "Usage",
    "errors",
    "open",
    "open_sync",
]
