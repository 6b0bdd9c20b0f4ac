"""What holds for every history. Each seed gives one; a failure names its seed."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path as FilePath
from random import Random

import pytest

from sessiontree.context import contexts_through
from sessiontree.context.view import Context
from sessiontree.context.window import Window
from sessiontree.model.details import Details
from sessiontree.model.state import Clip
from tests.context.histories import STORED_FORMATS, Writer, reshape, sound_turns, troubled_path
from tests.context.paths import FORMATS, Path, sent
from tests.provider_rules import blocks_of, problems

SEEDS = range(int(os.environ.get("SESSIONTREE_TEST_SEEDS", "60")))
MIXES = pytest.mark.parametrize(
    "formats", [*[(f,) for f in STORED_FORMATS], STORED_FORMATS], ids=str
)


def some_ids(rng, path):
    return frozenset(entry.entry_id for entry in path if rng.random() < 0.1)


def growing(path, excluded):
    """The context after each entry, kept up the way the store's cache does it."""
    window = Window.of_path([], excluded)
    for end, entry in enumerate(path, 1):
        if entry.kind == "compaction":
            window = Window.of_path(path[:end], excluded)
        else:
            window = window.extended([entry], lambda ids: [e for e in path if e.entry_id in ids])
        yield end, Context(window)


@MIXES
def test_any_history_cut_at_any_index_renders_as_a_valid_request(formats):
    for seed in SEEDS:
        rng = Random(seed)
        path = troubled_path(rng, formats)
        excluded = some_ids(rng, path) if seed % 3 == 0 else ()
        for end in range(1, len(path) + 1):
            start = rng.randrange(end) if seed % 4 == 0 else 0
            context = Context.of_path(path[start:end], excluded)
            for format in FORMATS if context.messages else ():
                assert problems(format, context.render(format)) == [], (seed, end, format)


@MIXES
def test_a_growing_window_gives_what_a_fresh_one_does(formats):
    for seed in SEEDS:
        rng = Random(seed)
        path, format = troubled_path(rng, formats), FORMATS[seed % 3]
        excluded = some_ids(rng, path) if seed % 2 else frozenset()
        chain = [(entry, index - 1, excluded) for index, entry in enumerate(path)]
        counts = [step.tokens for step in contexts_through(chain)]
        for end, context in growing(path, excluded):
            fresh = Context.of_path(path[:end], excluded)
            assert context.render(format) == fresh.render(format), (seed, end)
            assert context.repairs(format) == fresh.repairs(format), (seed, end)
            assert context.items == fresh.items, (seed, end)
            assert context.tool_calls == fresh.tool_calls, (seed, end)
            assert context.tokens == fresh.tokens == counts[end - 1], (seed, end)


@MIXES
def test_caps_and_id_options_keep_a_request_valid(formats):
    for seed in SEEDS:
        rng = Random(seed)
        context = troubled_path(rng, formats).context()
        clip = Clip(max_messages=rng.randint(1, 9), max_request_bytes=rng.randint(5000, 7000))
        for format in FORMATS if context.messages else ():
            request = context.clipped(clip).render(format, item_ids=rng.choice(["omit", "fill"]))
            assert problems(format, request) == [], (seed, format)


@pytest.mark.parametrize("format", FORMATS)
def test_a_sound_history_renders_to_its_own_format_unchanged(format):
    for seed in SEEDS:
        values = [value for turn in sound_turns(Random(seed), format) for value in turn]
        path = Path()
        for value in values:
            path.add(value, format)
        assert json.dumps(sent(path.context(), format)) == json.dumps(values), seed
        assert path.context().repairs(format) == [], seed


@pytest.mark.parametrize("stored_as", STORED_FORMATS)
@pytest.mark.parametrize("format", FORMATS)
def test_appending_to_a_sound_history_leaves_the_earlier_bytes_alone(stored_as, format):
    for seed in SEEDS[:20]:
        path, earlier = Path(), ""
        for turn in sound_turns(Random(seed), stored_as):
            for value in turn:
                path.add(value, stored_as)
            now = json.dumps(sent(path.context(), format)).removesuffix("]")
            assert now.startswith(earlier), seed
            earlier = now


def prefix_digests(request):
    """Each block with the digest of all before it, which is what Anthropic binds thinking to."""
    digest = hashlib.sha256(json.dumps(request.get("system")).encode())
    for message in request["messages"]:
        for block in blocks_of(message):
            yield block, digest.hexdigest()
            digest.update(json.dumps([message["role"], block]).encode())
    yield {"type": "end"}, digest.hexdigest()


def test_thinking_is_sent_only_behind_the_prefix_that_it_was_written_for():
    thoughts_sent = 0
    for seed in SEEDS:
        rng = Random(seed)
        writer, path, owed, excluded = Writer(rng, faults=0), Path(), [], set()
        path.add({"role": "user", "content": "Go."}, "anthropic")
        for _ in range(25):
            request = path.context(excluded).render("anthropic")
            *earlier, (_, digest) = prefix_digests(request)
            for block, expected in earlier:
                thoughts_sent += block["type"] == "thinking"
                assert block.get("signature", expected) == expected, seed
            roll = rng.random()
            if roll < 0.4 and request["messages"] and request["messages"][-1]["role"] == "user":
                calls = [writer.call() for _ in range(rng.randint(0, 2))]
                (reply,) = writer.reply("anthropic", calls)
                content = [{"type": "thinking", "thinking": "", "signature": digest}]
                content += [block for block in reply["content"] if block["type"] != "thinking"]
                path.add(reply | {"content": content}, "anthropic", Details(finish_reason="stop"))
                owed += [call[0] for call in calls]
            elif roll < 0.7 and owed:
                path.add(
                    *writer.results("anthropic", [owed.pop(rng.randrange(len(owed)))]), "anthropic"
                )
            elif roll < 0.88:
                path.add(
                    *writer.user("anthropic", rng.choice(["user"] * 5 + ["system"])), "anthropic"
                )
            elif roll < 0.98:
                reshape(rng, path)
            else:
                excluded.add(rng.choice(path).entry_id)
    assert thoughts_sent > 5 * len(SEEDS)


def digest_of_renders():
    contexts = [troubled_path(Random(seed), STORED_FORMATS).context() for seed in range(40)]
    requests = [context.render(format) for context in contexts for format in FORMATS]
    return hashlib.sha256(json.dumps(requests).encode()).hexdigest()


def test_the_same_path_renders_the_same_bytes_in_a_new_process():
    code = "from tests.context.test_properties import *; print(digest_of_renders())"
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=FilePath(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.strip() == digest_of_renders()
