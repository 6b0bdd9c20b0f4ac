import json
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sessiontree
from sessiontree import Message, ToolCall, errors
from tests.upkeep.probes import holding, in_another_process, indexed_words


def found(repo, text, **filters):
    return [hit.entry_id for hit in repo.search(text, **filters)]


def say(session, *texts):
    return [entry.entry_id for entry in session.extend(map(Message.user, texts))]


@pytest.fixture(scope="module")
def memory():
    with sessiontree.open_sync(":memory:") as repo:
        yield repo


def finds(repo, text, query):
    session = repo.create()
    say(session, "filler " * 50 + text + " filler" * 50)
    return repo.search(query, session=session.id)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Café Crème", "CAFE creme"),
        ("cafe", "café"),
        ("cafe\u0301s", "cafés"),
        ("Straße", "STRASSE"),
        ("İstanbul", "istanbul"),
        ("Łódź", "lodz"),
        ("ΟΔΥΣΣΕΎΣ", "οδυσσευς"),
        ("Ёлка", "елка"),
        ("Đường Nguyễn Huệ", "duong nguyen hue"),
        ("यह किताब अच्छी है", "किताब"),
        ("ज़रूर", "जरूर"),
        ("كَتَبَ أَحْمَد", "احمد كتب"),
        ("שָׁלוֹם", "שלום"),
        ("데이터베이스를 열었다", "데이터베이스"),
        ("\u1112\u1161\u11ab\u1100\u1173\u11af", "한글"),
        ("我们使用SQLite数据库存储", "数据库"),
        ("我们使用SQLite数据库存储", "sqlite"),
        ("東京タワーへ行く", "東京"),
        ("ﾃﾞｰﾀ", "データ"),
        ("ภาษาไทยง่ายมาก", "ไทย"),
        ("\uff21\uff22\uff23 \ufb01le", "abc file"),
        ("🤖Generated", "generated"),
        ("shipped 🎉", "🎉"),
        ("call parse_config_file()", "parse_config_file"),
        ("call parse_config_file()", "config"),
        ("new SqliteSessionStore()", "sqlitesessionstore"),
        ("new SqliteSessionStore()", "SessionStore"),
        ("new SqliteSessionStore()", "session"),
        ("an HTTPServer", "server"),
        ("see /srv/app/src/main.py:42", "src/main.py"),
        (r"C:\Users\me\notes.txt", r"me\notes.txt"),
        ("\x1b[1;31merror\x1b[0m: no", "error"),
        ("before\0after", "after"),
        ("half \ud83d pair", "half \ud83d pair"),
        ("cats AND dogs NOT near", "AND NOT NEAR("),
        ('say "hi" to col:umn*', '"hi col:umn*'),
    ],
)
def test_text_is_found_and_shown_in_the_snippet(memory, text, query):
    (hit,) = finds(memory, text, query)
    assert hit.snippet.replace("filler", "").strip("… f")
    assert hit.snippet.startswith("…filler")


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("यह किताब अच्छी है", "कातिब"),
        ("京都の東", "東京"),
        ("かき", "かぎ"),
        ("main.py in src", "src/main.py"),
        ("parseConfig", "parse_config"),
        ("cats", "cats OR dogs"),
        ("category", "cat*"),
        ("anything", ""),
        ("any - thing", " - "),
    ],
)
def test_other_text_is_not_found(memory, text, query):
    assert finds(memory, text, query) == []


@settings(max_examples=300)
@given(st.text(st.characters(), max_size=12) | st.text("\"'*^:()-+{}, ANDORa\0", max_size=12))
def test_any_text_finds_itself_unless_it_has_no_word(memory, text):
    assert len(finds(memory, f"word {text}", f"word {text}")) == 1


def test_the_longest_query_works_and_a_longer_one_is_refused(memory):
    text = " ".join(f"w{number}" for number in range(1800))
    assert len(finds(memory, text, text)) == 1
    with pytest.raises(errors.LimitError):
        memory.search("x" * 10_001)


def test_calls_results_and_summaries_are_searched(sync_repo, sync_session):
    call = ToolCall("c1", "grep", {"pattern": "needle", "env": {"DEPTH": 77}})
    asked = sync_session.append(Message.assistant(call)).entry_id
    answer = Message.tool("c1", json.dumps({"output": "first\nsecond 数据"}))
    answered = sync_session.append(answer).entry_id
    sync_session.set_summary("We looked for a haystack.")
    assert found(sync_repo, "grep needle depth 77") == [asked]
    assert found(sync_repo, "second 数据") == [answered]
    assert found(sync_repo, "haystack") == [sync_session.leaf().entry_id]


def test_a_providers_own_tools_are_searched(sync_repo, sync_session):
    item = {"type": "web_search_call", "id": "ws_1", "action": {"query": "tallest lighthouse"}}
    entry = sync_session.append(item, format="openai-responses")
    assert found(sync_repo, "lighthouse") == [entry.entry_id]


def test_custom_entries_are_not_searched(sync_repo, sync_session):
    sync_session.append_custom({"note": "private"})
    assert found(sync_repo, "private") == []


def test_the_best_match_is_first_and_the_newer_of_equals(sync_repo, sync_session):
    best, weak, older, newer = say(sync_session, "owl owl", "owl " + "a " * 99, "owl b", "owl c")
    assert found(sync_repo, "owl") == [best, newer, older, weak]
    assert found(sync_repo, "owl", limit=1) == [best]
    assert found(sync_repo, "owl", limit=0) == []


def test_the_best_of_very_many_matches_is_first_however_old(sync_repo, sync_session):
    oldest = sync_session.append(Message.assistant("owl owl owl")).entry_id
    best, *rest = say(sync_session, "owl owl", *["owl and more"] * 9999)
    assert found(sync_repo, "owl", limit=2) == [oldest, best]
    assert found(sync_repo, "owl", role="assistant") == [oldest]
    assert found(sync_repo, "owl", limit=20_000) == [oldest, best, *reversed(rest)]


@pytest.mark.parametrize("read_only", [False, True])
def test_an_expired_session_is_not_found(sync_session, path, monkeypatch, read_only):
    (shared,) = say(sync_session, "yew and more")
    next_year = time.time_ns() + 365 * 86_400 * 10**9
    say(sync_session, "yew", "yew")
    monkeypatch.setattr(time, "time_ns", lambda: next_year)
    fork = sync_session.fork(at=shared)
    with sessiontree.open_sync(path, ttl=86_400, read_only=read_only) as repo:
        (hit,) = repo.search("yew", limit=1)
        assert (hit.entry_id, hit.session_id, hit.session_ids) == (shared, fork.id, (fork.id,))
        assert found(repo, "yew", session=sync_session.id) == []


def test_the_snippet_is_one_short_line_of_the_original(sync_repo, sync_session):
    say(sync_session, "the " + "汉字 é\n" * 9000 + "the Zürich\nline " + "end " * 900)
    (hit,) = sync_repo.search("the zurich")
    assert "é the Zürich line end" in hit.snippet
    assert len(hit.snippet) <= 202


def test_filters_apply_before_the_limit(sync_repo, sync_session):
    days = [datetime(2025, 1, day, tzinfo=UTC) for day in (1, 2, 3)]
    first, second, third = (
        sync_session.append(make("kiwi and more", time=day)).entry_id
        for make, day in zip((Message.user, Message.assistant, Message.user), days, strict=True)
    )
    say(sync_repo.create(), *["kiwi"] * 30)
    assert found(sync_repo, "kiwi", role="assistant", limit=1) == [second]
    assert found(sync_repo, "kiwi", session=sync_session.id) == [third, second, first]
    assert found(sync_repo, "kiwi", since=days[1], until=days[2]) == [second]


@pytest.mark.parametrize(
    "bad", [{"text": None}, {"role": "robot"}, {"limit": -1}, {"since": "today"}]
)
def test_a_bad_argument_is_named(sync_repo, bad):
    with pytest.raises(errors.InvalidInputError) as caught:
        sync_repo.search(**{"text": "x"} | bad)
    assert caught.value.field in bad


def test_an_unknown_session_is_an_error(sync_repo):
    with pytest.raises(errors.SessionNotFoundError):
        sync_repo.search("x", session="nobody")


def test_an_entry_that_forks_share_is_one_hit(sync_repo, sync_session):
    (shared,) = say(sync_session, "plum shared")
    fork = sync_session.fork()
    (later,), (forked,) = say(sync_session, "plum later"), say(fork, "plum forked")
    (hit,) = sync_repo.search("shared")
    assert (hit.session_id, hit.session_ids) == (sync_session.id, (sync_session.id, fork.id))
    assert found(sync_repo, "plum", session=fork.id) == [forked, shared]
    assert found(sync_repo, "plum", session=sync_session.id) == [later, shared]
    sync_repo.delete(sync_session.id)
    assert sync_repo.search("shared")[0].session_ids == (fork.id,)


def test_abandoned_branches_are_searched(sync_repo, sync_session):
    _, dropped = say(sync_session, "kept", "dropped")
    sync_session.truncate(1)
    assert found(sync_repo, "dropped", session=sync_session.id) == [dropped]


async def test_every_acknowledged_write_is_seen(repo, session, path):
    assert await repo.search("quince") == []
    await session.append(Message.user("quince"))
    assert len(await repo.search("quince")) == 1
    in_another_process(path, "repo.create().append(sessiontree.Message.user('quince'))")
    assert len(await repo.search("quince")) == 2


def test_a_read_only_store_is_searched_beyond_its_index(sync_repo, sync_session, path):
    indexed = say(sync_session, "fig one")
    sync_repo.search("fig")
    behind = say(sync_session, "fig two")
    with sessiontree.open_sync(path, read_only=True) as reader:
        assert sorted(found(reader, "fig")) == indexed + behind
        assert sorted(found(reader, "fig", session=sync_session.id)) == indexed + behind
    assert indexed_words(path) == {"fig", "one"}


def test_a_held_write_lock_does_not_fail_a_search(sync_session, path):
    written = say(sync_session, "lime")
    with sessiontree.open_sync(path, timeout=0.05) as repo, holding(path, "BEGIN IMMEDIATE"):
        assert found(repo, "lime") == written


def test_a_transaction_finds_its_own_writes(sync_repo):
    written, hits = sync_repo.atomic(lambda tx: (say(tx.create(), "date"), found(tx, "date")))
    assert hits == written


def test_others_write_and_erase_during_a_catch_up(sync_repo, sync_session, path):
    say(sync_session, *["bulk"] * 12_000)
    doomed = sync_repo.create()
    say(doomed, "melon doomed")
    steps, written = [], []

    def meddle(done, total):
        steps.append((done, total))
        with sessiontree.open_sync(path, timeout=0) as other:
            written.extend(say(other.create(), "melon"))
            if len(steps) == 1:
                other.delete(doomed.id)

    assert sorted(found(sync_repo, "melon", progress=meddle)) == written
    assert steps == [(10_000, 12_001), (12_001, 12_001)]
    assert indexed_words(path) == {"bulk", "melon"}


def test_a_replaced_last_message_leaves_the_index(sync_repo, sync_session, path):
    say(sync_session, "firstDraft é 数")
    sync_repo.search("draft")
    final = sync_session.update_last("final")
    assert (found(sync_repo, "draft"), found(sync_repo, "final")) == ([], [final.entry_id])
    assert indexed_words(path) == {"final"}


def test_a_damaged_entry_stops_neither_search_nor_its_own_deletion(unchecked_path):
    with sessiontree.open_sync(unchecked_path) as repo:
        damaged = repo.create()
        say(damaged, "pear damaged")
        sound = say(repo.create(), "pear")
        repo.search("pear")
        with holding(unchecked_path, "UPDATE entries SET body = '{' WHERE seq = 1"):
            assert sound[0] in found(repo, "pear")
        repo.delete(damaged.id)
        assert found(repo, "pear") == sound
        assert indexed_words(unchecked_path) == {"pear"}
