"""What the model sees. Everything here is pure: entries go in, values come out."""

from sessiontree.context.atoms import Repair
from sessiontree.context.carry import next_compaction
from sessiontree.context.clip import clip_text
from sessiontree.context.compaction import Compacted
from sessiontree.context.pairing import CallState
from sessiontree.context.policy import CompactionPolicy, PrunePolicy
from sessiontree.context.prune import Pruned
from sessiontree.context.tokens import Estimator
from sessiontree.context.view import Context, ContextItem
from sessiontree.context.walk import ContextStep, contexts_through
from sessiontree.model.state import Clip

__all__ = [
    "CallState",
    "Clip",
    "Compacted",
    "CompactionPolicy",
    "Context",
    "ContextItem",
    "ContextStep",
    "Estimator",
    "PrunePolicy",
    "Pruned",
    "Repair",
    "clip_text",
    "contexts_through",
    "next_compaction",
]
