"""Does a schedule help a real server? Many waiters start at once, and each probe delays what they wait for."""

import os
import select
import socket
import subprocess
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import against, allow_many_files, closed_port, table

CROWDS = [1, 200, 500, 1000]
WRITE = 1.0
PROBE = 0.002
GIVE_UP = 20
RUNS = 3
SCHEDULES = {
    "the default": "",
    "`--share`": "--share turns",
    "`--backpressure`": "--backpressure",
    "`--fib-start random`": "--fib-start random",
    "`--jitter 0`": "--jitter 0",
    "`-s adaptive`": "-s adaptive",
    "fixed 1s": "-s fixed -d 1s",
    "fixed 2s": "-s fixed -d 2s",
    "fixed 3s": "-s fixed -d 3s",
    "fixed 4s": "-s fixed -d 4s",
}


class Herd(NamedTuple):
    probes: float
    last_done: float

    def __str__(self) -> str:
        return f"{self.probes:.0f}, {self.last_done:.1f} s"


def serve(server: socket.socket, crowd: int) -> Herd | None:
    """Answers until each waiter has been told that the write is done. None if that takes too long."""
    queue: deque[socket.socket] = deque()
    began, probes, written, waiting = time.monotonic(), 0, 0.0, crowd
    while waiting:
        if time.monotonic() - began > GIVE_UP:
            return None
        if not queue:
            # One thread: the write gets on only while no probe is waiting.
            writing_since = time.monotonic()
            select.select([server], [], [], 0.1)
            written += time.monotonic() - writing_since
        with suppress(BlockingIOError):
            while True:
                queue.append(server.accept()[0])
        if queue:
            with queue.popleft() as client:
                client.recv(4096)
                time.sleep(PROBE)
                client.sendall(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % (200 if written >= WRITE else 503))
            probes += 1
            waiting -= written >= WRITE
    return Herd(probes, time.monotonic() - began)


def stampede(crowd: int, options: str) -> Herd | None:
    Path("turns").unlink(missing_ok=True)
    with closed_port() as server:
        server.listen(2 * crowd)
        server.setblocking(False)
        command = f"read go; exec smartdelay -q {options} --http 127.0.0.1:{server.getsockname()[1]}"
        gate, opener = os.pipe()
        waiters = [subprocess.Popen(["sh", "-c", command], stdin=gate) for _ in range(crowd)]
        time.sleep(0.3)
        os.close(gate)
        os.close(opener)
        herd = serve(server, crowd)
        if herd is None:
            for waiter in waiters:
                waiter.kill()
        statuses = {waiter.wait() for waiter in waiters}
    if herd and statuses != {0}:
        raise RuntimeError(f"waiters ended with {statuses}")
    return herd


def medians(crowd: int, schedules: list[str]) -> dict[str, Herd]:
    """Leaves out a schedule whose waiters were once not done in time."""
    samples: dict[str, list[Herd]] = {name: [] for name in schedules}
    for _ in range(RUNS):
        for name in list(samples):
            if herd := stampede(crowd, SCHEDULES[name]):
                samples[name].append(herd)
            else:
                del samples[name]
    return {name: Herd(*map(median, zip(*herds))) for name, herds in samples.items()}


def run() -> None:
    allow_many_files()
    results: dict[int, dict[str, Herd]] = {}
    cells: dict[str, list[str]] = {name: [] for name in SCHEDULES}
    coping = list(SCHEDULES)
    for crowd in CROWDS:
        results[crowd] = medians(crowd, coping)
        for name in SCHEDULES:
            herd = results[crowd].get(name)
            cells[name].append(str(herd) if herd else "never" * (name in coping))
        # A larger crowd would only be worse.
        coping = list(results[crowd])
    head = " | ".join(["waiters", *(f"{crowd:,}" for crowd in CROWDS)])
    table("Probes, and when the last waiter is done", head, [(name, *row) for name, row in cells.items()])

    ours, default = results[200]["`--backpressure`"], results[200]["the default"]
    best_fixed = min(herd.last_done for name, herd in results[1000].items() if name.startswith("fixed"))
    ratios = [
        ("probes of 200, against the default", against(ours.probes / default.probes, 0.6)),
        ("time of 200, against the default", against(ours.last_done / default.last_done, 1)),
        ("time of 1,000, against the best fixed interval", against(results[1000]["`--backpressure`"].last_done / best_fixed, 3)),
    ]
    table("`--backpressure`", "`--backpressure` | ratio", ratios)
