"""What is in a written page, and what is not. These need no browser."""

import io
import stat

import pytest

import sessiontree
from sessiontree import Activity, Attachment, Image, Message, Reasoning, ToolCall, errors
from sessiontree.explorer import write_branch, write_explorer
from tests.explorer.pages import PIXEL, data_of, primes, shared_html, tool_use, whole_html
from tests.support import said


async def test_async_handles_write_private_files(repo, session, tmp_path):
    await session.append(Message.user("hello there"))
    await write_explorer(repo, session, tmp_path / "whole.html")
    await write_branch(session, str(tmp_path / "branch.html"))
    for name in ("whole.html", "branch.html"):
        assert "hello there" in (tmp_path / name).read_text("utf-8")
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


def test_the_store_is_never_written_over(sync_repo, sync_session, path):
    with pytest.raises(errors.InvalidInputError, match="the store itself"):
        write_explorer(sync_repo, sync_session, path)
    with pytest.raises(errors.InvalidInputError, match="the store itself"):
        write_branch(sync_session, path)


def test_a_store_in_memory_has_no_fork_command():
    with sessiontree.open_sync(":memory:") as repo:
        assert "fork_command" not in data_of(whole_html(repo.create()))["sessions"][0]


def test_a_repeated_image_is_in_the_page_once(sync_session):
    sync_session.extend([Message.user(PIXEL), Message.user("Again:", PIXEL)])
    assert whole_html(sync_session).count(PIXEL.data) == 1


@pytest.mark.parametrize("alternative", ["regenerate", "fork", "compact"])
def test_the_page_grows_linearly_with_branches_on_one_prefix(sync_repo, alternative):
    def size(turns):
        def build(repo):
            session = repo.create()
            for n in range(turns):
                _, reply = session.extend(said(f"question {n}", f"answer {n}"))
                if alternative == "fork":
                    session.fork().append(Message.user("aside"))
                elif alternative == "compact":
                    session.set_summary("All of it is kept.")
                else:
                    session.edit(reply.entry_id, Message.assistant("again"))
                session.branch(reply.entry_id)
            return session.id

        return len(str(data_of(whole_html(sync_repo.get(sync_repo.atomic(build))))))

    assert size(100) < 10.5 * size(10)


def test_a_shared_page_is_the_same_whatever_lies_beside_its_branch(sync_repo):
    def without_times(html):
        data = data_of(html)
        return data | {"nodes": [node | {"time": 0} for node in data["nodes"]]}

    crowded = primes(sync_repo).session
    crowded.update(key="a key", tags=["a tag"], metadata={"folder": "/private"})
    crowded.label(crowded.leaf().entry_id, "a note to self")
    crowded.append_custom({"app": "state"})
    crowded.add_facts("a fact")
    crowded.exclude(crowded.append(Message.user("a password", PIXEL)).entry_id)
    alone = sync_repo.create(title="Primes")
    alone.extend(said("Name a prime.", "seven", "Another?", "eleven"))
    assert without_times(shared_html(crowded)) == without_times(shared_html(alone))


def test_a_shared_page_holds_no_id_path_or_hidden_field(sync_repo, path):
    session = sync_repo.create("SECRET key")
    thought = Reasoning("visible", signature="SECRET", encrypted="SECRET", id="SECRET")
    files = Attachment("/SECRET/a.pdf", "a.pdf"), Image(source="https://example.invalid/?SECRET")
    call, note = ToolCall("SECRET", "run", {}), Activity("SECRET", payload="SECRET")
    session.append(Message.assistant(thought, *files, call, activity=note), message_id="SECRET")
    session.append(Message.tool("SECRET", "output"), entry_id="SECRET entry")
    block = {"type": "unknown_block", "token": "SECRET"}
    session.append({"role": "assistant", "content": [block]}, format="anthropic")
    html = shared_html(session)
    assert [word for word in ("SECRET", session.id, path.name) if word in html] == []
    assert all(word in html for word in ("visible", "a.pdf", "unknown_block"))


@pytest.mark.parametrize("withheld", [None, "excluded", "redacted", "carried"])
def test_a_summary_is_shared_only_if_all_that_it_summarises_is(sync_repo, sync_session, withheld):
    session = sync_session
    first, second, *_ = session.extend([*said("Hello.", "PRIVATE"), *tool_use("c", "x" * 400)])
    if withheld == "carried":
        session.branch_with_summary(first.entry_id, lambda _: "PRIVATE")
    session.set_summary("It was PRIVATE")
    if withheld == "excluded":
        session.exclude(second.entry_id)
    elif withheld == "redacted":
        sync_repo.redact(second.entry_id)
    assert shared_html(session).count("PRIVATE") == (0 if withheld else 2)


def test_another_branch_can_be_shared(sync_repo):
    tree = primes(sync_repo)
    data = str(data_of(shared_html(tree.session, at=tree.nine.entry_id)))
    assert "nine" in data
    assert not any(word in data for word in ("seven", "Sure?"))


def test_an_entry_of_another_session_cannot_be_shared(sync_repo):
    tree = primes(sync_repo)
    with pytest.raises(errors.EntryNotFoundError):
        write_branch(tree.session, file := io.BytesIO(), at=tree.two.entry_id)
    assert file.getvalue() == b""


def test_an_imported_session_is_headed_by_its_first_prompt(sync_repo):
    session = sync_repo.create("tool:1", agent="tool")
    session.append(Message.user("Name a prime."))
    assert "<title>Name a prime.</title>" in whole_html(session)
