"""What the model sees. Everything here is pure: entries go in, values come out."""

from sessiontree.context.atoms import Repair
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
    "contexts_through",
]
