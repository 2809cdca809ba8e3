"""How soon --closed, --exited and --fail-if are noticed, and what waiting for them costs, on a crowded machine."""

import os
import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import against, finish, in_turns, ms, start, table

CROWD = 1000
IDLE_SECONDS = 10
WRITES_A_SECOND = 10
LAG_TARGET_MS = 25
CPU_TARGET_PERCENT = 1


class Cost(NamedTuple):
    lag: float
    cpu: float


Wait = Callable[[float], Cost]


def end(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


@contextmanager
def crowd() -> Iterator[None]:
    pids = [start(["sleep", "3600"]) for _ in range(CROWD)]
    try:
        yield
    finally:
        for pid in pids:
            end(pid)


def timed(waiter: int, bring_about: Callable[[], None], succeeds: bool = True) -> Cost:
    began = time.perf_counter()
    bring_about()
    cpu = finish(waiter, succeeds)
    return Cost(time.perf_counter() - began, cpu)


def plain_file(idle: float) -> Cost:
    Path("done").unlink(missing_ok=True)
    waiter = start(["smartdelay", "--file", "done"])
    time.sleep(idle)
    return timed(waiter, Path("done").touch)


def closed(command: str, idle: float) -> Cost:
    with open("data", "wb", buffering=0) as data:
        waiter = start(command.split())
        for _ in range(round(idle * WRITES_A_SECOND)):
            data.write(b"row\n")
            time.sleep(1 / WRITES_A_SECOND)
        return timed(waiter, data.close)


def exited(command: str, idle: float) -> Cost:
    process = start(["sleep", "3600"])
    Path("pid").write_text(f"{process}\n")
    waiter = start(command.replace("PID", str(process)).split())
    time.sleep(idle)
    return timed(waiter, lambda: end(process))


def fail_if(idle: float) -> Cost:
    Path("failed").unlink(missing_ok=True)
    waiter = start(["smartdelay", "--file", "never", "--fail-if", "--file", "failed"])
    time.sleep(idle)
    return timed(waiter, Path("failed").touch, succeeds=False)


OURS: dict[str, Wait] = {
    "`--file`": plain_file,
    "`--closed`": partial(closed, "smartdelay --file data --closed"),
    # In a user namespace of its own it is not root, and is still the file's owner.
    "`--closed`, as a plain user": partial(closed, "unshare --user smartdelay --file data --closed"),
    "`--exited`": partial(exited, "smartdelay --exited PID"),
    "`--fail-if`": fail_if,
}
THEIRS: dict[str, Wait] = {
    "`inotifywait -e close_write`": partial(closed, "inotifywait -e close_write data"),
    "`pidwait`": partial(exited, "pidwait --pidfile pid"),
}
WAITS = OURS | THEIRS


def lags() -> dict[str, float]:
    return in_turns(lambda wait: wait(random.uniform(0.3, 0.6)).lag, WAITS, 11)


def run() -> None:
    alone = lags()
    with crowd():
        crowded = lags()
        cpu = in_turns(lambda wait: wait(IDLE_SECONDS).cpu, WAITS, 3)

    def figure(name: str, value: float, target: float) -> str:
        return against(value, target) if name in OURS else f"{value:.3g}"

    rows = [
        (
            name,
            ms(alone[name]),
            figure(name, crowded[name] * 1000, LAG_TARGET_MS),
            f"{crowded[name] / crowded['`--file`']:.1f}",
            figure(name, cpu[name] / IDLE_SECONDS * 100, CPU_TARGET_PERCENT),
        )
        for name in WAITS
    ]
    user = "root" if os.geteuid() == 0 else "a plain user"
    head = f"wait | lag | among {CROWD:,} processes, in ms | × `--file` | % of a core over {IDLE_SECONDS} s"
    table(f"Other ends of a wait, as {user}", head, rows)
