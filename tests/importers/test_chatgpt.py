import json
import zipfile

from sessiontree import Attachment, Image
from sessiontree.importers import import_paths
from tests.importers.samples import CHATGPT, conversation, node, words

POINTER = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-Ab1"}
PICTURE = conversation("c2", "ask", ask=node("root", "user", POINTER, "what is it?"))


def test_regenerations_are_siblings_and_the_current_node_is_the_leaf(load):
    session = load([CHATGPT])
    assert words(session.history()) == ["café?", "yes"]
    assert words(session.leaves()) == ["yes", "no"]
    info = session.info()
    assert (info.title, info.model) == ("Chat c1", "big")
    assert (info.created_at.timestamp(), info.updated_at.timestamp()) == (1700000000.5, 1700000100)


def test_listed_children_give_the_order_of_siblings(load):
    ask = node("root", "user", "q") | {"children": ["older", "newer"]}
    nodes = {"newer": node("ask", "assistant", "2"), "older": node("ask", "assistant", "1")}
    assert words(load([conversation("c", "newer", **nodes, ask=ask)]).leaves()) == ["1", "2"]


def test_several_tool_nodes_answer_one_call(load):
    code = {"content_type": "code", "text": "search('x')"}
    chat = conversation(
        "c",
        "end",
        call=node("root", "assistant", content=code, recipient="browser"),
        one=node("call", "tool", content={"content_type": "tether_quote", "text": "first"}),
        two=node("one", "tool", content={"content_type": "execution_output", "text": "second"}),
        end=node("two", "assistant", "found"),
    )
    call, result, _ = (entry.message for entry in load([chat]).history())
    assert (call.tool_calls[0].name, call.tool_calls[0].arguments) == ("browser", "search('x')")
    assert (result.tool_results[0].call_id, result.tool_results[0].text) == (
        "call",
        "first\nsecond",
    )


def test_thoughts_and_unknown_content_are_kept(load):
    thoughts = {"content_type": "thoughts", "thoughts": [{"summary": "Plan", "content": "hm"}]}
    first = node("root", "assistant", content=thoughts)
    second = node("a", "assistant", content={"content_type": "smell", "note": "rose"})
    session = load([conversation("c", "b", a=first, b=second)])
    assert words(session.history()) == ["Plan\nhm", "<Opaque>"]
    assert load.report.unknown == {"content:smell": 1}


def test_a_zip_gives_every_shard_and_its_images(sync_repo, file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations-000.json", json.dumps(CHATGPT))
        archive.writestr("conversations-001.json", json.dumps([PICTURE]))
        archive.writestr("file-Ab1-cat.png", b"\x89PNG")
        archive.writestr("user.json", '{"id": "u"}')
    report = import_paths(sync_repo, file)
    assert [each.status for each in report.files] == ["imported", "imported", "skipped", "skipped"]
    image = sync_repo.get("chatgpt:c2").history()[0].message.parts[0]
    assert image == Image("iVBORw==", mime_type="image/png")


def test_an_image_that_is_not_there_is_a_reference_and_no_new_branch_later(load, file):
    assert load([[PICTURE]]).history()[0].message.parts[0] == Attachment(POINTER["asset_pointer"])
    file.with_name("file-Ab1.png").write_bytes(b"\x89PNG")
    assert len(load([[PICTURE]]).leaves()) == 1


def test_one_bad_conversation_does_not_stop_the_others(sync_repo, file):
    loop = conversation("bad", "a", a=node("b", "user", "x"), b=node("a", "user", "y"))
    file.write_text("[\n" + ",\n".join(map(json.dumps, [*CHATGPT, loop, PICTURE])) + "]")
    report = import_paths(sync_repo, file)
    assert sorted(info.key for info in sync_repo.sessions()) == ["chatgpt:c1", "chatgpt:c2"]
    assert [(error.line, "loop" in error.message) for error in report.errors] == [(3, True)]


def test_an_array_larger_than_a_chunk_is_read_whole(load):
    chats = [conversation(f"c{n}", "a", a=node("root", "user", "é" * 9000)) for n in range(60)]
    assert words(load([chats]).history()) == ["é" * 9000]
    assert len(load.report.created) == 60


def test_an_image_in_a_dat_file_is_stored(load, file):
    file.with_name("file-Ab1.dat").write_bytes(b"RIFF\n\0\0\0WEBP and more")
    image = load([[PICTURE]]).history()[0].message.parts[0]
    assert image == Image("UklGRgoAAABXRUJQIGFuZCBtb3Jl", mime_type="image/webp")


def test_a_recording_in_a_dat_file_is_not_taken_for_an_image(load, file):
    file.with_name("file-Ab1.dat").write_bytes(b"RIFF\n\0\0\0WAVE and more")
    assert load([[PICTURE]]).history()[0].message.parts[0] == Attachment(POINTER["asset_pointer"])


def test_a_system_error_is_a_failed_result(load):
    error = {"content_type": "system_error", "text": "timed out"}
    call = node("root", "assistant", "1 + 1", recipient="python")
    chat = conversation("c", "out", call=call, out=node("call", "tool", content=error))
    assert load([chat]).leaf().message.tool_results[0].outcome == "error"
