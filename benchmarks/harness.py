"""What the benchmarks share: their input, interleaved timing, and the table that they print."""

import gc
import inspect
import json
import os
import random
import statistics
import time
from itertools import cycle, islice
from pathlib import Path

REAL = Path(__file__).parents[2] / "shared/transcripts/codex/v0.118-parent-midturn-compaction.jsonl"
USING_REAL = REAL.exists() and not os.environ.get("GENERATED")
_WORDS = ["def", "return", "self", "import", "value", "the", "of", "=", "(", ")", "\n", '"', "é"]


def items(count):
    """Responses API items: a real Codex session if it is at hand, else a generated one.

    Setting GENERATED=1 forces the second. Past the end of the real one, it repeats with new ids.
    """
    return list(islice(_real_items() if USING_REAL else _generated_items(), count))


def _real_items():
    records = map(json.loads, REAL.read_text("utf-8").splitlines())
    real = [record["payload"] for record in records if record["type"] == "response_item"]
    for index, item in enumerate(cycle(real)):
        lap = index // len(real)
        yield item | {"call_id": f"{item['call_id']}{lap}"} if lap and "call_id" in item else item


def _generated_items():
    rng = random.Random(0)

    def text(typical_words):
        return " ".join(rng.choices(_WORDS, k=1 + int(rng.expovariate(1 / typical_words)))) + "."

    while True:
        yield {"role": "user", "content": text(40)}
        for _ in range(rng.randrange(1, 6)):
            call_id = f"call_{rng.getrandbits(96):024x}"
            arguments = json.dumps({"cmd": text(25)})
            yield {
                "type": "function_call",
                "name": "sh",
                "arguments": arguments,
                "call_id": call_id,
            }
            yield {"type": "function_call_output", "call_id": call_id, "output": text(500)}
        content = [{"type": "output_text", "text": text(80)}]
        yield {"type": "message", "role": "assistant", "content": content}


async def race(*contenders, rounds, mean=False, after=None):
    """Run the contenders in turn, `rounds` times, and return each one's median time in seconds.

    A contender is called with the round's number, and may be async. Taking turns spreads the
    machine's noise evenly. Use `mean` where occasional work, such as a checkpoint, must count.
    `after` is awaited at the end of each round, and is not timed.
    """
    times = [[] for _ in contenders]
    gc.collect()
    gc.freeze()  # Otherwise whoever triggers a collection pays for the peers' imports.
    for number in range(rounds):
        order = list(zip(contenders, times, strict=True))
        for contender, taken in order[:: 1 if number % 2 else -1]:
            start = time.perf_counter()
            if inspect.isawaitable(result := contender(number)):
                result = await result
            taken.append(time.perf_counter() - start)
            del result
        if after:
            await after(number)
    return [(statistics.fmean if mean else statistics.median)(taken) for taken in times]


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def compare(work, ours, peer, target=None):
    """Print a row under `heading("Work", "sessiontree", "Peer", "Ratio", "Target")`."""
    verdict = "" if target is None else f"{target:g}x" + " (missed)" * (peer / ours < target)
    row(work, duration(ours), duration(peer), f"{peer / ours:.2f}x", verdict)
