"""Does a schedule help a real server? 200 waiters start at once, and each probe delays what they wait for."""

import os
import select
import socket
import subprocess
import time
from bisect import bisect_right
from collections import deque
from contextlib import suppress
from statistics import median

from harness import closed_port, table

WAITERS = 200
WRITE = 1.0
PROBE = 0.002
GIVE_UP = 20
SCHEDULES = {
    "fixed 10ms": "-s fixed -d 10ms",
    "fixed 500ms": "-s fixed -d 500ms",
    "fixed 1s": "-s fixed -d 1s",
    "Fibonacci": "--jitter 0",
    "Fibonacci, `--fib-start random`": "--jitter 0 --fib-start random",
    "Fibonacci with jitter (the default)": "",
    "Fibonacci with both": "--fib-start random",
    "adaptive": "-s adaptive",
}


def stampede(options: str) -> tuple[int, int, int, float, float]:
    """Gives the probes, their peak in 100 ms at first and later, and when the write and the last waiter ended."""
    with closed_port() as server:
        server.listen(2 * WAITERS)
        server.setblocking(False)
        queue: deque[socket.socket] = deque()
        command = f"read go; exec smartdelay -q -t {GIVE_UP} -T 0 {options} --http 127.0.0.1:{server.getsockname()[1]}"
        gate, opener = os.pipe()
        waiters = [subprocess.Popen(["sh", "-c", command], stdin=gate) for _ in range(WAITERS)]
        time.sleep(0.5)
        os.close(gate)
        os.close(opener)
        began, probes, written, write_ended = time.monotonic(), [], 0.0, float("inf")
        while waiters:
            # One thread: the write gets on only while no probe is waiting.
            writing_since = time.monotonic()
            select.select([server], [], [], 0 if queue else 0.005)
            written += 0 if queue else time.monotonic() - writing_since
            if written >= WRITE:
                write_ended = min(write_ended, time.monotonic() - began)
            # Counted as they arrive. As they are served, no peak could exceed the server's own pace.
            with suppress(BlockingIOError):
                while True:
                    queue.append(server.accept()[0])
                    probes.append(time.monotonic() - began)
            if not queue:
                waiters = [waiter for waiter in waiters if waiter.poll() is None]
                continue
            with queue.popleft() as client, suppress(OSError):
                client.recv(4096)
                time.sleep(PROBE)
                client.sendall(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % (200 if written >= WRITE else 503))
        ended = time.monotonic() - began
    bursts = [(at, bisect_right(probes, at + 0.1) - index) for index, at in enumerate(probes)]
    peak, later = (max((count for at, count in bursts if at >= since), default=0) for since in (0, 2))
    return len(probes), peak, later, write_ended, ended


def run() -> None:
    samples: dict[str, list[tuple[int, int, int, float, float]]] = {name: [] for name in SCHEDULES}
    for _ in range(3):
        for name, options in SCHEDULES.items():
            samples[name].append(stampede(options))
    rows = []
    for name, runs in samples.items():
        probes, peak, later, *times = map(median, zip(*runs))
        rows.append((name, probes, peak, later, *(f"{at:.1f} s" if at < GIVE_UP else "never" for at in times)))
    head = "schedule | probes | peak in 100 ms | the same after 2 s | write done | last waiter done"
    table(f"{WAITERS} waiters on one server", head, rows)
