"""Random operations on a real file, against a model that is only dictionaries."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import sessiontree
from sessiontree import Message

choices = st.integers(0, 10**6)


@dataclass
class Node:
    parent: str | None
    kind: str
    text: str = ""
    kept: list = field(default_factory=list)  # the messages that a compaction leaves in view


@dataclass
class Pointer:
    leaf: str | None = None
    seen: set = field(default_factory=set)


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.file = Path(self.folder.name, "store.db")
        # Two handles, so that each cache also has to notice the other's writes.
        self.repos = [sessiontree.open_sync(self.file) for _ in range(2)]
        self.nodes = {}
        self.pointers = {self.repos[0].create().id: Pointer()}
        self.count = 0

    def teardown(self):
        try:
            assert self.repos[0].verify() == []
        finally:
            for repo in self.repos:
                repo.close()
            self.folder.cleanup()

    def pick(self, choice):
        id = list(self.pointers)[choice % len(self.pointers)]
        return self.repos[choice // 7 % 2].get(id), self.pointers[id]

    def pick_entry(self, pointer, choice):
        seen = [id for id in self.nodes if id in pointer.seen]
        return seen[choice % len(seen)] if seen else None

    def path(self, id):
        return [] if id is None else [*self.path(self.nodes[id].parent), id]

    def messages(self, id):
        return [id for id in self.path(id) if self.nodes[id].kind == "message"]

    def in_view(self, leaf):
        view = []
        for id in self.path(leaf):
            node = self.nodes[id]
            view = {"message": [*view, id], "compaction": node.kept, "custom": view}[node.kind]
        return view

    def add(self, pointer, id, kind, text="", kept=()):
        self.nodes[id] = Node(pointer.leaf, kind, text, list(kept))
        pointer.leaf = id
        pointer.seen.add(id)

    def new_message(self):
        self.count += 1
        return Message.user(f"message {self.count}")

    def drop_unseen(self):
        needed = set().union(*(pointer.seen for pointer in self.pointers.values()))
        dropped = self.nodes.keys() - needed
        self.nodes = {id: node for id, node in self.nodes.items() if id in needed}
        return len(dropped)

    def cut(self, pointer, count):
        if dropped := self.messages(pointer.leaf)[max(count, 0) :]:
            pointer.leaf = self.nodes[dropped[0]].parent

    @rule(choice=choices, count=st.integers(1, 4))
    def extend(self, choice, count):
        session, pointer = self.pick(choice)
        messages = [self.new_message() for _ in range(count)]
        for entry, message in zip(session.extend(messages), messages, strict=True):
            self.add(pointer, entry.entry_id, "message", message.text)

    @rule(choice=choices, place=choices)
    def append_under(self, choice, place):
        session, pointer = self.pick(choice)
        pointer.leaf, message = self.pick_entry(pointer, place), self.new_message()
        entry = session.append(message, parent=pointer.leaf)
        self.add(pointer, entry.entry_id, "message", message.text)

    @rule(choice=choices)
    def append_custom(self, choice):
        session, pointer = self.pick(choice)
        self.add(pointer, session.append_custom({}).entry_id, "custom")

    @rule(choice=choices, place=choices)
    def branch(self, choice, place):
        session, pointer = self.pick(choice)
        pointer.leaf = self.pick_entry(pointer, place)
        session.branch(pointer.leaf)

    @rule(choice=choices, place=choices)
    def adopt(self, choice, place):
        session, pointer = self.pick(choice)
        if self.nodes:
            pointer.leaf = list(self.nodes)[place % len(self.nodes)]
            pointer.seen.update(self.path(pointer.leaf))
            session.adopt(pointer.leaf)

    @rule(choice=choices, place=choices)
    def fork(self, choice, place):
        session, pointer = self.pick(choice)
        at = self.pick_entry(pointer, place)
        self.pointers[session.fork(at=at).id] = Pointer(at, set(self.path(at)))

    @rule(choice=choices, count=st.integers(-1, 8))
    def truncate(self, choice, count):
        session, pointer = self.pick(choice)
        session.truncate(count)
        self.cut(pointer, count)

    @rule(choice=choices)
    def clear(self, choice):
        session, pointer = self.pick(choice)
        session.clear()
        pointer.leaf = None

    @rule(choice=choices, count=st.integers(0, 8))
    def replace(self, choice, count):
        session, pointer = self.pick(choice)
        shared = [Message.user(self.nodes[id].text) for id in self.messages(pointer.leaf)[:count]]
        message = self.new_message()
        entries = session.replace([*shared, message])
        self.cut(pointer, count)
        self.add(pointer, entries[-1].entry_id, "message", message.text)

    @rule(choice=choices)
    def update_last(self, choice):
        session, pointer = self.pick(choice)
        if messages := self.messages(pointer.leaf):
            old, message = messages[-1], self.new_message()
            later = self.path(pointer.leaf)[len(self.path(old)) :]
            entry = session.update_last(message)
            pointer.leaf = self.nodes[old].parent
            if all(node.parent != old for node in self.nodes.values()):
                pointer.seen.remove(old)
            self.add(pointer, entry.entry_id, "message", message.text)
            for id, copy in zip(later, session.path()[len(self.path(old)) :], strict=True):
                node = self.nodes[id]
                kept = [entry.entry_id if each == old else each for each in node.kept]
                self.add(pointer, copy.entry_id, node.kind, node.text, kept)
            self.drop_unseen()

    @rule(choice=choices, keep=st.integers(0, 3))
    def compact(self, choice, keep):
        session, pointer = self.pick(choice)
        view = self.in_view(pointer.leaf)
        if len(view) > keep:
            summary = f"summary {len(self.nodes)}"
            session.compact(lambda prompt: summary, keep_last=keep)
            kept = view[len(view) - keep :]
            self.add(pointer, session.leaf().entry_id, "compaction", summary, kept)

    @rule(choice=choices, place=choices)
    def delete_branch(self, choice, place):
        session, pointer = self.pick(choice)
        if (doomed := self.pick_entry(pointer, place)) is None:
            return
        if doomed in self.path(pointer.leaf):
            pointer.leaf = self.nodes[doomed].parent
        tips = [tip for tip in self.tips(pointer) if doomed not in self.path(tip)]
        pointer.seen = {id for tip in [*tips, pointer.leaf] for id in self.path(tip)}
        assert session.delete_branch(doomed) == self.drop_unseen()

    @rule(choice=choices)
    def delete_session(self, choice):
        session, _ = self.pick(choice)
        if len(self.pointers) > 1:
            del self.pointers[session.id]
            assert self.repos[choice % 2].delete(session.id) == self.drop_unseen()

    @rule(which=st.integers(0, 1))
    def reopen(self, which):
        self.repos[which].close()
        self.repos[which] = sessiontree.open_sync(self.file)

    def tips(self, pointer):
        parents = {self.nodes[id].parent for id in pointer.seen}
        return [id for id in self.nodes if id in pointer.seen - parents]

    @invariant()
    def every_session_agrees_with_the_model(self):
        for id, pointer in self.pointers.items():
            # Each handle skips some turns, so that its cache is several writes behind.
            session = self.repos[self.count // 3 % 2].get(id)
            messages = self.messages(pointer.leaf)
            assert [entry.entry_id for entry in session.history()] == messages
            assert [entry.entry_id for entry in session.history(limit=2)] == messages[-2:]
            assert [entry.entry_id for entry in session.leaves()] == self.tips(pointer)
            assert {node.entry_id: node.parent_entry_id for node in session.outline()} == {
                id: self.nodes[id].parent for id in pointer.seen
            }
            self.check_context(session.context(), pointer.leaf)

    def check_context(self, context, leaf):
        windows = [id for id in self.path(leaf) if self.nodes[id].kind == "compaction"]
        assert context.generation == len(windows)
        assert context.window_id == (windows[-1] if windows else None)
        sent = [message.text for message in context.messages]
        if windows:
            assert self.nodes[windows[-1]].text in sent.pop(0)
        assert sent == [self.nodes[id].text for id in self.in_view(leaf)]


TestStore = Store.TestCase
TestStore.settings = settings(max_examples=40, stateful_step_count=50)
