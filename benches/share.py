"""What --share gains and loses: real curl under xargs, the herd, and what taking turns itself costs."""

import random
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import herd
from harness import against, allow_many_files, in_turns, ms, seconds, table

ITEMS = 200
AT_ONCE = 20
WAITERS = 1000
BEST_FIXED = "fixed 4s"

# Given the seconds since the first request, and the item, it tells whether the request is served.
Rule = Callable[[float, int], bool]


def bucket() -> Rule:
    full_at = 0.0

    def admits(now: float, _item: int) -> bool:
        nonlocal full_at
        if full_at + 0.1 > now + 1:
            return False
        full_at = max(full_at, now) + 0.1
        return True

    return admits


def whole_seconds() -> Rule:
    seen: list[int] = []

    def admits(now: float, _item: int) -> bool:
        seen.append(int(now))
        return seen.count(int(now)) <= 10

    return admits


def outage(length: float) -> Rule:
    return lambda now, _item: now >= length


class Load(NamedTuple):
    rule: Callable[[], Rule]
    most_rejections: float | None
    most_time: float | None


LOADS = {
    "a bucket of 10 a second": Load(bucket, 0.25, 1.1),
    "10 in each whole second": Load(whole_seconds, 0.5, 1.1),
    "down for 10 s": Load(lambda: outage(10), 0.3, 1.15),
    "healthy, but 10 items always fail": Load(lambda: lambda _now, item: item % 20 != 10, None, 2),
    "fails 30% of requests at random": Load(lambda: lambda _now, _item: random.random() >= 0.3, None, None),
}


class Server(ThreadingHTTPServer):
    request_queue_size = 2 * WAITERS

    def __init__(self, rule: Rule) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rule = rule
        self.lock = threading.Lock()
        self.began: float | None = None
        self.rejections = 0
        self.served: set[int] = set()

    def admits(self, item: int) -> bool:
        with self.lock:
            self.began = self.began or time.monotonic()
            is_served = self.rule(time.monotonic() - self.began, item)
            if is_served:
                self.served.add(item)
            else:
                self.rejections += 1
            return is_served


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self.send_response_only(200 if self.server.admits(int(self.path[1:])) else 429)
        self.send_header("Content-Length", "0")
        self.end_headers()


@contextmanager
def serving(rule: Rule) -> Iterator[Server]:
    Path("turns").unlink(missing_ok=True)
    with Server(rule) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()


class Batch(NamedTuple):
    rejections: int
    lost: int
    took: float

    def __str__(self) -> str:
        return f"{self.rejections}, {self.lost}, {self.took:.1f} s"


def batch(rule: Rule, options: str) -> Batch:
    with serving(rule) as server:
        each = f"smartdelay -q {options} curl -fs --noproxy '*' {server.url}/ITEM"
        began = time.monotonic()
        subprocess.run(["sh", "-c", f"seq {ITEMS} | xargs -P {AT_ONCE} -I ITEM {each}"], check=False)
        return Batch(server.rejections, ITEMS - len(server.served), time.monotonic() - began)


def ratio(value: float, target: float | None) -> str:
    return against(value, target) if target else f"{value:.3g}"


def batches() -> None:
    rows = []
    for name, load in LOADS.items():
        alone, shared = batch(load.rule(), ""), batch(load.rule(), "--share turns")
        rejections = ratio(shared.rejections / alone.rejections, load.most_rejections)
        rows.append((name, alone, shared, rejections, ratio(shared.took / alone.took, load.most_time)))
    table("Rejections, items lost, and time", "the server | alone | `--share` | rejections | time", rows)


def herds() -> None:
    small = [herd.medians(crowd, ["`--share`"])["`--share`"] for crowd in herd.CROWDS[:-1]]
    large = herd.medians(WAITERS, ["`--share`", BEST_FIXED])
    ours = large["`--share`"]
    head = " | ".join(["waiters", *(f"{crowd:,}" for crowd in herd.CROWDS)])
    table("The herd", head, [("`--share`", *small, ours)])
    fixed = large.get(BEST_FIXED)
    sooner = against(ours.last_done / fixed.last_done, 1) if fixed else "that was never done"
    rows = [("probes for each", against(ours.probes / WAITERS, 1.2)), (f"time, against {BEST_FIXED}", sooner)]
    table("The herd of 1,000", "1,000 waiters with `--share` | figure", rows)


def cpu_seconds(pid: int) -> float:
    """Of the threads that are still there, which are all that have to do with waiting."""
    stats = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9


def percent_of_a_core(rule: Rule) -> float:
    """Over 10 s, of the runs that are in line throughout."""
    with serving(rule) as server:
        argv = ["smartdelay", "-q", "-t", "0", "--share", "turns", "--http", f"{server.url}/0"]
        waiters = [subprocess.Popen(argv) for _ in range(WAITERS)]
        try:
            time.sleep(3)
            before = {waiter: cpu_seconds(waiter.pid) for waiter in waiters if waiter.poll() is None}
            began = time.monotonic()
            time.sleep(10)
            used = sum(cpu_seconds(waiter.pid) - cpu for waiter, cpu in before.items() if waiter.poll() is None)
            return 100 * used / (time.monotonic() - began)
        finally:
            for waiter in waiters:
                waiter.kill()
            for waiter in waiters:
                waiter.wait()


def costs() -> None:
    Path("turns").unlink(missing_ok=True)
    # Both have an option that needs the full parser.
    alone = ["smartdelay", "-q", "-d", "100ms", "true"]
    starts = in_turns(seconds, {"alone": alone, "shared": [*alone[:-1], "--share", "turns", "true"]}, 1000)
    added = against(1000 * (starts["shared"] - starts["alone"]), 1)
    rows = [
        (f"ms added to a run that succeeds, which takes {ms(starts['alone'])} alone", added),
        ("% of a core for 1,000 in line, while the server is down", against(percent_of_a_core(outage(3600)), 5)),
        ("and while it allows 10 a second", against(percent_of_a_core(bucket()), 5)),
    ]
    table("What it costs", "the cost of `--share` | figure", rows)


def run() -> None:
    allow_many_files()
    batches()
    herds()
    costs()
