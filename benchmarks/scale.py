"""How each operation's time grows with the store, in each shape, through each interface.

scripts/bench scale [--sizes 1000 100000 1000000] [--shapes chain ...] [--only TEXT] [--patience S]
"""

import argparse
import asyncio
import re
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack
from functools import cache
from itertools import pairwise, product
from pathlib import Path

import sessiontree
from benchmarks import operations
from benchmarks.harness import duration, heading, race, row
from benchmarks.operations import settled
from benchmarks.shapes import SHAPES
from sessiontree.results import Hit, Siblings

QUICK = 0.02  # What is quicker than this is repeated.
BLOCKING_PATIENCE = 8  # The other interfaces run the same jobs, so they get less time.


def build(shape, size, file):
    """Return the ids that the operations use."""
    with sessiontree.open_sync(file) as repo:
        session = shape(repo, size)
        history = session.history()
        session.keep_last(100)
        repo.search("index")
        return {
            "id": session.id,
            "middle": history[len(history) // 2 + 107].entry_id,
            "near": history[-201].entry_id,  # In the shape that has siblings, it is one of them.
            "last": history[-1].entry_id,
            "leaf": session.leaf().entry_id,
        }


@cache
def compiled(statement):
    name, code = re.fullmatch(r"(?:(\w+) = )?(.*)", statement.strip("* ")).groups()
    return name, compile(re.sub(r"^\$ (.*)", r"command(f'\1')", code), statement, "eval")


async def run(statement, names):
    name, code = compiled(statement)
    result = await settled(eval(code, names))
    if name:
        names[name] = result
    return result


def amount(result):
    """How much an operation returned."""
    if isinstance(result, Siblings):
        return len(result.entries)
    if not isinstance(result, list):
        return 1
    return sum(len(each.session_ids) if isinstance(each, Hit) else 1 for each in result) or 1


async def time_line(line, stores, patience):
    """Return the times, from the smallest store up, and their growth for an equal result."""
    *preparations, timed = line.split(";")

    async def prepare(names):
        for scrap in names["scratch"].iterdir():
            scrap.unlink()
        for statement in preparations:
            await run(statement, names)

    async def prepare_all(_):
        for names in stores:
            await prepare(names)

    async def once(names):
        await prepare(names)
        start = time.perf_counter()
        result = await run(timed, names)
        return time.perf_counter() - start, names["size"] if line[0] == "*" else amount(result)

    await once(stores[0])  # It may have modules to import.
    firsts = [await once(stores[0])]
    for smaller, names in pairwise(stores):
        if firsts[-1][0] > max(QUICK, patience * smaller["size"] / names["size"]):
            break
        firsts.append(await once(names))
    times, amounts = zip(*firsts, strict=True)
    stores = stores[: len(times)]
    larger_by = max(amounts[-1] / amounts[0], 1)
    for rounds in (7, 31) if max(times) < QUICK else ():
        await prepare_all(None)
        contenders = (lambda _, names=names: run(timed, names) for names in stores)
        times = await race(*contenders, rounds=rounds, after=prepare_all)
        if not 2 < times[-1] / times[0] / larger_by < 10:  # Otherwise it may be noise.
            break
    for names in stores:
        await run("session.branch(leaf)", names)
    return times, times[-1] / times[0] / larger_by


async def measure(shape, files, options):
    """Yield each line, with its greatest growth and whether it ran on every store."""
    async with AsyncExitStack() as stack:
        blocking, awaited = [], []
        for size, (file, places) in files.items():
            for stores, opener in ((blocking, sessiontree.open_sync), (awaited, sessiontree.open)):
                repo = await settled(opener(file, cache_bytes=0))  # Every read goes to the file.
                await stack.enter_async_context(repo)
                scratch = Path(tempfile.mkdtemp(dir=file.parent))
                stores.append(await operations.namespace(repo, places | {"size": size}, scratch))
        sizes = [*(f"{size:,}" for size in files), "Growth"]
        heading(shape.__doc__, *sizes, *(f"Async, {name.lower()}" for name in sizes))
        everything = operations.READS, operations.WRITES, operations.ADAPTERS, operations.ERASURES
        for line in filter(None, "".join(everything).splitlines()):
            if options.only not in line:
                continue
            label, cells = f"`{line.split(';')[-1].strip()}`", []
            for stores in (blocking, awaited):
                if line in operations.ADAPTERS.splitlines() if stores is blocking else "$" in line:
                    cells += [""] * len(sizes)
                    continue
                factor = BLOCKING_PATIENCE if stores is blocking and "$" not in line else 1
                times, growth = await time_line(line, stores, options.patience * factor)
                cells += [*map(duration, times), *["not run"] * (len(files) - len(times))]
                cells.append(f"{growth:.1f}x" if len(times) > 1 else "")
                yield label, growth, len(times) == len(files)
            row(label, *cells)


async def main(options, folder):
    shapes = [shape for shape in SHAPES if shape.__name__ in options.shapes]
    files = defaultdict(dict)
    with ProcessPoolExecutor(2) as pool:
        for shape, size in product(shapes, sorted(options.sizes)):
            file = folder / f"{shape.__name__}-{size}.db"
            files[shape][size] = file, pool.submit(build, shape, size, file)
    grown, cut_short = defaultdict(dict), set()
    for shape in shapes:
        built = {size: (file, job.result()) for size, (file, job) in files[shape].items()}
        async for label, growth, is_whole in measure(shape, built, options):
            if growth > 2:
                grown[label][shape.__name__] = max(growth, grown[label].get(shape.__name__, 0))
            if not is_whole:
                cut_short.add(label)
    heading("Grew more than 2x, for a result of the same size", "In the shapes")
    for label, growths in sorted(grown.items(), key=lambda item: -max(item[1].values())):
        row(label, ", ".join(f"{name} {growth:.1f}x" for name, growth in growths.items()))
    if cut_short:
        print(f"\n{len(cut_short)} lines were not run on every store. `--patience inf` runs all.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--shapes", nargs="+", default=[shape.__name__ for shape in SHAPES])
    parser.add_argument("--only", default="", help="time only the lines that hold this text")
    parser.add_argument(
        "--patience", type=float, default=1.0, help="skip a call that may take this many seconds"
    )
    if missing := operations.untimed():
        sys.exit(f"benchmarks/operations.py does not time {', '.join(missing)}")
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(parser.parse_args(), Path(temporary)))
