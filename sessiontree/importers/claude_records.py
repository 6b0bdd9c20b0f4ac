"""The lines of a Claude Code transcript. Fields that are not named here are never decoded."""

from typing import Any

from msgspec import Struct

from sessiontree.formats.claude_code import Boundary
from sessiontree.formats.sdk import AnthropicTokens

BOOKKEEPING = frozenset({
    "agent-color", "agent-name", "agent-setting", "attachment", "attribution-snapshot",
    "file-history-snapshot", "last-prompt", "mode", "permission-mode", "pr-link", "progress",
    "queue-operation", "system", "tag", "worktree-state",
})  # fmt: skip
TITLES = ("summary", "ai-title", "custom-title")  # Each outranks those before it.


class Body(Struct, gc=False):
    content: str | list[dict[str, Any]]
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: AnthropicTokens | None = None


class Attached(Struct, gc=False):
    type: str = ""
    prompt: Any = None


class Record(Struct, rename="camel", gc=False):
    type: str
    uuid: str | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None
    subtype: str | None = None
    timestamp: Any = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    cwd: str | None = None
    git_branch: str | None = None
    message: Body | str | None = None
    content: Any = None
    attachment: Attached | None = None
    compact_metadata: Boundary | None = None
    microcompact_metadata: Boundary | None = None
    summary: Any = None
    leaf_uuid: str | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    forked_from: Any = None
    line: Any = 0  # ours

    @property
    def own_id(self) -> str:
        return self.uuid or ""

    @property
    def parent_id(self) -> str | None:
        return self.parent_uuid or self.logical_parent_uuid
