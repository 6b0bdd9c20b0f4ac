import asyncio
import os
import signal
import time
from datetime import UTC, datetime, timedelta

import pytest

from sessiontree import errors
from tests.support import python, wait_until

HOLD = """
    import sys, time, sessiontree
    session = sessiontree.open_sync(sys.argv[1]).get(sys.argv[2])
    try:
        with session.turn(lease=float(sys.argv[3])) as turn:
            print("held")
            while True:
                time.sleep(0.01)
                turn.check()
    except sessiontree.errors.TurnCancelledError:
        print("cancelled")
"""


async def test_a_second_taker_is_told_that_the_session_is_busy(repo, session):
    async with session.turn():
        with pytest.raises(errors.TurnBusyError):
            async with session.turn():
                pass
        assert (await session.status()).state == "busy"
        async with (await repo.create()).turn():
            pass
    assert (await session.status()).state == "idle"


async def test_the_status_shows_a_retry(session):
    async with session.turn() as turn:
        await turn.retrying(2, "overloaded", 60)
        status = await session.status()
        assert (status.state, status.attempt, status.reason) == ("retrying", 2, "overloaded")
        assert 30 < (status.next_at - datetime.now(UTC)).total_seconds() <= 60
        await turn.resume()
        assert (await session.status()).state == "busy"


async def test_cancelling_a_turn_interrupts_its_task(session):
    assert not await session.cancel_turn()
    with pytest.raises(errors.TurnCancelledError):
        async with session.turn():
            assert await session.cancel_turn()
            await asyncio.sleep(60)
    assert asyncio.current_task().cancelling() == 0
    assert (await session.status()).state == "idle"


async def test_a_timeout_around_a_turn_stays_a_timeout(session):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.2), session.turn():
            await asyncio.sleep(60)
    assert (await session.status()).state == "idle"


def test_a_turn_is_renewed_and_can_be_cancelled_from_another_process(path, sync_session):
    with python(HOLD, path, sync_session.id, 1.5) as child:
        child.stdout.readline()
        time.sleep(2)
        assert sync_session.cancel_turn()
        assert child.stdout.readline() == "cancelled\n"
    assert sync_session.status().state == "idle"


def test_a_dead_holder_loses_the_turn_at_once(path, sync_session):
    with python(HOLD, path, sync_session.id, 3600) as child:
        child.stdout.readline()
        assert sync_session.status().state == "busy"
        child.kill()
    with sync_session.turn() as turn:
        assert not turn.cancelled


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
def test_a_frozen_holder_loses_the_turn_and_learns_of_it(path, sync_repo, sync_session):
    with python(HOLD, path, sync_session.id, 0.5) as child:
        child.stdout.readline()
        # Holding the write lock ensures that the child is not frozen with it.
        sync_repo.atomic(lambda _: (child.send_signal(signal.SIGSTOP), time.sleep(0.2)))
        wait_until(lambda: sync_session.status().state == "idle")
        with sync_session.turn():
            child.send_signal(signal.SIGCONT)
            assert child.stdout.readline() == "cancelled\n"
            child.wait()
            assert sync_session.status().state == "busy"


def test_a_lease_can_be_a_timedelta(sync_session):
    with sync_session.turn(lease=timedelta(minutes=1)):
        assert sync_session.status().state == "busy"
