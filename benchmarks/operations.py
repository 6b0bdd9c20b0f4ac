"""Every public operation, as the line of code that `scale` times.

In a line, only what follows the last ";" is timed. A line that starts with "*" goes through a whole
session or store by its nature, so its growth is for each entry. A line that starts with "$" is a
command. The names that the lines use are those of `namespace`.
"""

import inspect
import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout
from itertools import count

from pydantic_ai.conversation import Conversation
from pydantic_ai.messages import ModelRequest
from sqlmodel import select

import sessiontree
from benchmarks.shapes import say
from sessiontree import Clip, Repository, Session, cli, explorer, exporters, importers
from sessiontree.adapters import claude_agent, openai_agents, pydantic_ai
from sessiontree.tables import EntryRow
from sessiontree.transfer import NewEntry, Transfer

READS = """
within(open(repo.path), lambda opened: opened.close())
repo.get(session.id)
repo.get_or_create("small")
repo.sessions(limit=20)
repo.sessions(limit=20, tags=["group-0"])
repo.sessions(limit=20, metadata={"user": 0})
repo.sessions(limit=20, title="number 0.")
repo.cleanup(86_400, dry_run=True)
repo.entry(middle)
repo.entries([middle, leaf])
repo.history(middle, limit=50)
repo.search("message 7")
repo.search("chat")
repo.search("chat", session=session.id)
repo.query(select(EntryRow).where(EntryRow.entry_id == middle))
repo.snapshot(lambda view: view.entry(middle))
repo.run(lambda twin: twin.entry(middle))
* repo.stats()
* repo.usage("session")
* repo.verify()
* repo.backup(file(".db"))
session.run(lambda twin: twin.leaf())
session.info()
session.history(limit=50)
session.history(limit=50, before=middle)
* session.history()
* session.path()
session.entry(middle)
session.find(["none"])
session.leaf()
session.leaves()
session.children(None)
session.children(middle)
session.siblings(near)
session.common_ancestor(middle, leaf)
session.diff(near, leaf)
* session.outline()
session.labels()
session.exclusions()
session.forks()
session.origin()
session.context()
session.render("anthropic")
session.recent(20)
session.windows()
* session.usage()
* session.usage(all_branches=True)
session.remember_response("resp_1")
session.continuation()
session.drafts()
session.status()
session.may_continue()
* exporters.export_jsonl(repo, file(".jsonl"), session)
* exporters.export_markdown(session, file(".md"))
exporters.export_request(session, file(".json"), "anthropic")
* explorer.write_explorer(repo, session, file(".html"))
* explorer.write_branch(session, file(".html"))
$ list
$ list --tag group-0
$ show {session.id} --last 20
$ show {short(session.id)} --last 20
$ show {session.id} --last 20 --at {short(middle)}
$ show {session.id} --context
* $ show {session.id}
* $ tree {session.id}
$ search message 7
* $ view {session.id} -o {file(".html")}
* $ export {session.id} -o {file(".jsonl")}
* $ stats
* $ verify
* $ backup {file(".db")}
"""

WRITES = """
repo.create()
repo.atomic(lambda inner: inner.create())
repo.merge(transfer())
path = transcript(); importers.import_paths(repo, path)
repo.watch()
watch = repo.watch(); repo.create(); next_of(watch)
session.fork()
session.fork(at=middle)
session.append(say(0))
session.append(say(0), message_id=fresh())
session.append(say(0), parent=middle)
session.extend([say(0), say(1)])
session.append_custom({"a": 1})
within(session.transaction(), lambda tx: tx.append(say(0)))
session.checkpoint(10**7 + int(fresh()), [say(0)], {"a": 1})
session.append(say(0)); session.update_last("New.")
session.branch(leaf); session.replace([say(0), say(1), say(3)])
session.branch(leaf); session.branch(middle)
session.branch(middle); session.branch(leaf)
session.branch(leaf); session.adopt(middle)
session.branch(leaf); session.edit(middle, say(0))
session.branch(leaf); session.truncate(7)
session.branch(leaf); session.pop()
session.branch(leaf); session.clear()
session.update(title=fresh())
session.label(middle, fresh())
session.exclude(middle)
session.set_model(fresh())
session.set_clip(Clip(max_messages=int(fresh())))
session.add_facts(fresh())
session.add_facts(fresh()); session.clear_facts()
session.pin(last, False); session.pin(last)
session.prune()
session.adopt_repairs()
session.set_summary(fresh())
session.start_window(summary=fresh())
session.branch(leaf); session.keep_last(10)
session.branch(leaf); session.undo_compaction()
session.branch(leaf); session.compact(summarize, keep_last=2)
session.compact_if_needed(summarize)
session.branch(leaf); session.branch_with_summary(near, summarize)
within(session.stream(), lambda reply: reply.write("a"))
within(session.stream(), lambda reply: reply.finish(say(1)))
within(session.turn(), lambda turn: turn.retrying(1, "busy", 1))
within(session.turn(), lambda turn: turn.resume())
session.cancel_turn()
path = transcript(); $ import {path}
$ fork {session.id} --at {middle}
session.branch(leaf); $ branch {session.id} {middle}
session.branch(leaf); $ truncate {session.id} 7
"""

# Only a main transcript has a summary, which `big` would have to make first: so it is a subagent's.
ADAPTERS = """
openai.get_items(20)
openai.get_items()
openai.add_items([{"role": "user", "content": "Hi"}])
session.append(say(0)); openai.pop_item()
session.branch(leaf); openai.clear_session()
session.update(key=claude_agent.tree_key(big)); claude.append(big, [claude_line()])
* claude.load(big)
claude.append(main, [claude_line()])
claude.list_sessions("p")
claude.list_session_summaries("p")
claude.list_subkeys(main)
claude.append(doomed, [claude_line()]); claude.delete(doomed)
session.update(key=pydantic_ai.tree_key("big")); pydantic.read_record("big")
pydantic.read_records(limit=20)
pydantic.read_entry(middle)
pydantic.read_history(middle, limit=20)
pydantic.load("big", limit=20)
* pydantic.load("big")
* pydantic.fork("big")
c = pydantic.load("big", limit=20); c.messages.append(prompt()); pydantic.save(c)
r = pydantic.read_record("big"); pydantic.write_record(r, expected_revision=r.revision)
r = pydantic.read_record("big"); pydantic.write_details("big", {}, expected_revision=r.revision)
r = conversation(pydantic); pydantic.delete_record("doomed", expected_revision=r.revision)
"""

# Each erases one message. The adapters above left their scrubs to these.
ERASURES = """
s = session.fork(); s.append(say(0)); repo.delete(s.id, scrub=False)
e = session.append(say(0)); repo.redact(e.entry_id, scrub=False)
session.append(say(-1)); repo.redact(text="Message -1", scrub=False)
s = repo.create(); repo.delete(s.id, scrub=False); repo.scrub()
e = session.append(say(0)); session.delete_branch(e.entry_id)
s = session.fork(); s.append(say(0)); $ delete {s.id} --yes
e = session.append(say(0)); $ redact {e.entry_id} --yes
"""

ADAPTER_TYPES = {
    "openai": openai_agents.TreeSession,
    "claude": claude_agent.TreeSessionStore,
    "pydantic": pydantic_ai.TreeConversationStore,
}


def untimed():
    """The public operations that no line times."""
    names = [f"$ {name}" for name in cli.cli.list_commands(None)]
    for prefix, kind in {"repo": Repository, "session": Session, **ADAPTER_TYPES}.items():
        own = vars(kind) if prefix in ADAPTER_TYPES else dir(kind)
        public = (name for name in own if name[0] != "_" and callable(getattr(kind, name)))
        names += [f"{prefix}.{name}" for name in public]
    for module in (exporters, importers, explorer):
        functions = (name for name in module.__all__ if inspect.isfunction(getattr(module, name)))
        names += [f"{module.__name__.split('.')[-1]}.{name}" for name in functions]
    lines = (READS + WRITES + ADAPTERS + ERASURES).replace("opened.", "repo.").splitlines()
    timed = "\n".join(line.split(";")[-1] for line in lines)
    return [name for name in names if not re.search(rf"{re.escape(name)}\b", timed)]


async def settled(result):
    return await result if inspect.isawaitable(result) else result


async def namespace(repo, places, scratch):
    """What the lines can name, for a repository of either kind. `scratch` is a folder."""
    session, is_async = await settled(repo.get(places["id"])), inspect.iscoroutinefunction(repo.get)
    main = {"project_key": "p", "session_id": "main"}

    def file(suffix):
        return scratch / f"{fresh()}{suffix}"

    def transcript():
        (path := file(".json")).write_text(json.dumps([{"role": "user", "content": fresh()}]))
        return path

    def command(line):
        """It runs in this process: `benchmarks.cli` times the start of one."""
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
            status = cli.main(["--db", str(repo.path), *line.split()])
        assert status == 0, errors.getvalue()
        return out.getvalue().splitlines()

    async def within(manager, work):
        if is_async:
            async with manager as entered:
                return await settled(work(entered))
        with manager as entered:
            return await settled(work(entered))

    names = {
        "open": sessiontree.open if is_async else sessiontree.open_sync,
        "next_of": anext if is_async else next,
        "big": main | {"subpath": "big"},
        "doomed": main | {"session_id": "doomed"},
    }
    names |= {each.__name__: each for each in (say, select, Clip, EntryRow)}
    if is_async:
        names["openai"] = openai_agents.TreeSession(session)
        names |= {name: ADAPTER_TYPES[name](repo, scrub=False) for name in ("claude", "pydantic")}
    return globals() | locals() | places | names


_numbers = count(1000)


def fresh():
    return str(next(_numbers))


def short(full_id):
    return full_id[-8:]


def summarize(_):
    return "Summary."


def transfer():
    entry = NewEntry("custom", "sessiontree", b"1", entry_id=fresh())
    return Transfer(entries=[entry], leaf_id=entry.entry_id)


def claude_line():
    return {"type": "user", "uuid": fresh(), "message": {"role": "user", "content": "Hi"}}


def prompt():
    return ModelRequest.user_text_prompt("Hi")


async def conversation(store):
    await store.save(Conversation(messages=[prompt()], conversation_id="doomed"))
    return await store.read_record("doomed")
