from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import anthropic
import httpx2
import openai
import pytest

from sessiontree import Message, RetryPolicy, ToolCall
from tests.support import said

REQUEST = httpx2.Request("POST", "http://127.0.0.1/")


def failure(status, headers=None, body=None, sdk=openai):
    response = httpx2.Response(status, headers=headers, request=REQUEST)
    return sdk.APIStatusError("failed", response=response, body=body)


async def call(session, name="ls", **arguments):
    await session.extend([Message.assistant(ToolCall("c", name, arguments)), Message.tool("c", "")])


async def test_three_equal_calls_stop_the_loop(session):
    await call(session, a=1, b=2)
    await session.extend(said(*["talk"] * 70))
    await call(session, b=2, a=1)
    assert await session.may_continue()
    await call(session, a=1, b=2)
    assert not await session.may_continue()
    assert not await session.may_continue(lambda call: False)


@pytest.mark.parametrize("odd", [{"name": "cat", "a": 1}, {"a": 2}])
async def test_a_different_call_breaks_the_series(session, odd):
    for arguments in ({"a": 1}, {"a": 1}, odd, {"a": 1}, {"a": 1}):
        await call(session, **arguments)
    assert await session.may_continue()


async def test_long_talk_breaks_the_series(session):
    await call(session)
    await session.extend(said(*["talk"] * 101))
    await call(session)
    await call(session)
    assert await session.may_continue()


async def test_an_approval_starts_the_count_again(session):
    asked = []

    async def approve(call):
        asked.append((await session.info()).message_count // 2)
        return call.name == "ls"

    for _ in range(7):
        await call(session)
        assert await session.may_continue(approve)
    assert asked == [3, 6]
    assert len((await session.context()).messages) == 14


@pytest.mark.parametrize(
    "error",
    [
        *map(failure, (408, 429, 500, 503, 529)),
        failure(200, body={"error": {"type": "overloaded_error"}}, sdk=anthropic),
        openai.APIError("failed", REQUEST, body={"type": "server_error"}),
        openai.APITimeoutError(REQUEST),
        anthropic.APIConnectionError(request=REQUEST),
        httpx2.RemoteProtocolError("cut off"),
        httpx2.ReadError("reset"),
        ConnectionResetError(),
        TimeoutError(),
    ],
)
def test_a_passing_failure_is_retried_with_a_doubling_delay(error):
    assert [RetryPolicy().delay(error, attempt) for attempt in range(1, 6)] == [2, 4, 8, 16, None]


@pytest.mark.parametrize(
    "error",
    [
        *map(failure, (400, 401, 404)),
        failure(429, body={"code": "insufficient_quota"}),
        ValueError("timeout must be positive"),
    ],
)
def test_a_lasting_failure_is_not_retried(error):
    assert RetryPolicy().delay(error, 1) is None


def test_the_delay_stops_growing():
    assert RetryPolicy(attempts=10**6).delay(TimeoutError(), 5000) == 30


def test_retry_after_is_honoured_as_seconds_or_a_date():
    def delay(value):
        return RetryPolicy().delay(failure(429, {"Retry-After": value}), 1)

    in_a_minute = format_datetime(datetime.now(UTC) + timedelta(seconds=60), usegmt=True)
    assert 50 < delay(in_a_minute) <= 60
    assert [delay(value) for value in ("120", "-1", "soon", "nan")] == [120, 0, 2, 2]
