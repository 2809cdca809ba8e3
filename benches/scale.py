"""Costs that must stay small with many checks, much data or a large tree."""

import asyncio
import os
import random
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from harness import against, allow_many_files, closed_port, finish, in_turns, ms, peak_mib, seconds, start, table

HTTP_CHECKS = 1000
PORTS = 100
FEW_GROUPS = 500
MANY_GROUPS = 8000
FILES = 200_000
WAIT_SECONDS = 30
WRITES_A_SECOND = 1000
FILES_IN_A_NEW_FOLDER = 20


@contextmanager
def web_server(answers_after: float) -> Iterator[int]:
    """Serves any number of requests at once, and gives its port."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        await asyncio.sleep(answers_after / 2)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n")
        await asyncio.sleep(answers_after / 2)
        writer.write(b"ok\n")
        writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", backlog=2 * HTTP_CHECKS))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        # Bodies that no check waited for are still being sent.
        for task in asyncio.all_tasks(loop):
            loop.run_until_complete(task)


def many_urls(answers_after: float, waiter: str, prefix: str = "--http ") -> float:
    """The peak memory of `waiter`, which is given each address after `prefix`."""
    with web_server(answers_after) as port:
        checks = " ".join(f"{prefix}127.0.0.1:{port}/{number}" for number in range(HTTP_CHECKS))
        peak = peak_mib(f"MEASURED {waiter} {checks} && touch passed")
    # This fails unless they passed.
    os.remove("passed")
    return peak


def many_ports(waiter: str, prefix: str = "--tcp=") -> tuple[float, float]:
    """The share of a core in percent, and the lag after the last port, or under --any one port, has opened."""
    with ExitStack() as stack:
        ports = [stack.enter_context(closed_port()) for _ in range(PORTS)]
        pid = start([*waiter.split(), *(f"{prefix}127.0.0.1:{port.getsockname()[1]}" for port in ports)])
        idle = random.uniform(5, 6)
        time.sleep(idle)
        for port in random.sample(ports, 1 if "--any" in waiter else PORTS):
            port.listen()
        opened = time.perf_counter()
        cpu = finish(pid)
        return 100 * cpu / idle, time.perf_counter() - opened


def cost_of_a_group_among_many() -> float:
    """The time for each of many groups, against that for each of few. It is 1 if the work is linear."""

    def plan(groups: int) -> float:
        checks = " --next ".join(f"--file {number} --log log {number}" for number in range(groups))
        return seconds(["smartdelay", "--plan", "-n", "1", *checks.split()]) / groups

    took = in_turns(plan, {"few": FEW_GROUPS, "many": MANY_GROUPS}, 5)
    return took["many"] / took["few"]


def pipe_against_grep() -> float:
    line = "2026-03-02 09:14:07 INFO request served in 12 ms"
    subprocess.run(f"{{ yes '{line}' | head -c 1G; echo listening; }} >data", shell=True, check=True)
    readers = {"ours": "smartdelay -q --log /dev/stdin listening", "grep": "grep -q listening"}
    took = in_turns(lambda reader: seconds(["sh", "-c", f"cat data | {reader}"]), readers, 5)
    os.remove("data")
    return took["ours"] / took["grep"]


def make_tree(root: Path, files_in_a_folder: int) -> list[Path]:
    folders = [root / f"{number // 50}/{number % 50}" for number in range(FILES // files_in_a_folder)]
    for folder in folders:
        folder.mkdir(parents=True)
        for number in range(files_in_a_folder):
            (folder / f"{number}.c").touch()
    return folders


def glob_beside_a_build(pattern: str, folders: list[Path]) -> tuple[float, float]:
    """The share of a core in percent, the first walks included, and the lag once the file is there."""
    pid = start(["smartdelay", "--glob", pattern])
    began, folder = time.monotonic(), folders[0]
    for number in range(WAIT_SECONDS * WRITES_A_SECOND):
        if number % FILES_IN_A_NEW_FOLDER == 0:
            folder = random.choice(folders) / f"{pid}-{number}"
            folder.mkdir()
        (folder / f"{number}.o").write_text("code")
        time.sleep(max(0, began + number / WRITES_A_SECOND - time.monotonic()))
    (folder / "build.done").touch()
    ready = time.monotonic()
    cpu = finish(pid)
    lag = time.monotonic() - ready
    (folder / "build.done").unlink()
    return 100 * cpu / (ready - began), lag


def run() -> None:
    allow_many_files()
    peaks = {
        "answers at once": many_urls(0, "smartdelay -q -n 1"),
        "sends the head after 1 s": many_urls(2, "smartdelay -q -n 1"),
        "and after another the body, for `--http-body`": many_urls(2, "smartdelay -q -n 1 --http-body ok"),
    }
    rows = [(name, against(peak, 32)) for name, peak in peaks.items()]
    rows.append(("answers at once, to wait-on", f"{many_urls(0, 'wait-on -t 60000', 'http-get://'):.3g}"))
    table(f"{HTTP_CHECKS:,} HTTP checks", "the server | peak MiB", rows)

    costs = {}
    for name, waiter in {f"all of {PORTS} closed ports": "smartdelay", "any of them": "smartdelay --any"}.items():
        share, lag = map(median, zip(*(many_ports(waiter) for _ in range(7))))
        costs[name] = (against(share, 3), ms(lag))
    share, lag = map(median, zip(*(many_ports("wait-on", "tcp:") for _ in range(7))))
    costs["all of them, by wait-on"] = (f"{share:.3g}", ms(lag))
    for root, files_in_a_folder, pattern in [("wide", 100, "*.done"), ("deep", 20, "build.done")]:
        folders = make_tree(Path(root), files_in_a_folder)
        share, lag = glob_beside_a_build(f"{root}/**/{pattern}", folders)
        costs[f"`**/{pattern}` in {len(folders):,} folders"] = (against(share, 5), ms(lag))
    cpu = finish(start(["smartdelay", "-t", str(WAIT_SECONDS), "--fresh", "--glob", "deep/**"]), succeeds=False)
    costs["`--fresh` on `**`, which all the files match"] = (against(100 * cpu / WAIT_SECONDS, 5), "")
    table("Long waits", "waiting for | % of a core | lag", [(name, *cost) for name, cost in costs.items()])

    heading = f"a group among {MANY_GROUPS:,} against one among {FEW_GROUPS}"
    table("Reading groups", heading, [(against(cost_of_a_group_among_many(), 1.5),)])

    table("1 GiB from a pipe", "`--log` against `grep -q`", [(against(pipe_against_grep(), 2),)])
