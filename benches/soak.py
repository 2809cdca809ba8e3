"""Sends random signals at random moments to runs with --start, and counts what must never happen."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from harness import table

RUNS = 2000
AT_ONCE = 4
# A run that has not ended by then hangs. Undisturbed, one takes some 0.2 s.
EXIT_TIMEOUT = 20
SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGKILL]
SERVICES = [
    "echo ready; exec sleep 1000",
    "sleep 1000 & sleep 1000 & echo ready; wait",
    "trap '' TERM; echo ready; sleep 1000",
    "(setsid sleep 1000 &); echo ready",
    "echo ready; while :; do (sleep 1000 &); sleep 0.01; done",
    "echo ready; exec yes",
]


def processes_of(mark: bytes) -> list[int]:
    """Those whose environment holds the run's mark, which all that it starts inherit."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if mark in Path(f"/proc/{pid}/environ").read_bytes():
                found.append(int(pid))
        except OSError:
            continue
    return found


def one_run(seed: int) -> list[str]:
    """What went wrong, and whether the run ended by itself or by the signal."""
    dice = random.Random(seed)
    done = Path(f"done{seed}")
    argv = ["smartdelay", "-k", "50ms", "--start", dice.choice(SERVICES), "--says", "ready"]
    if dice.random() < 0.5:
        argv += ["--teardown", "sleep 0.01", "--next", "--start", dice.choice(SERVICES), "-c", "sleep 0.01"]
    argv += ["--", "sh", "-c", f"sleep 0.03 && : >{done}"]
    mark = f"{os.getpid()}-{seed}."
    quiet = subprocess.DEVNULL
    run = subprocess.Popen(
        argv, stdin=quiet, stdout=quiet, stderr=quiet, env=os.environ | {"SOAK": mark}, start_new_session=True
    )
    time.sleep(dice.uniform(0, 0.2) * dice.random())
    chosen = dice.choice(SIGNALS)
    # Until it is waited for, the run's ID and its group's cannot be anyone else's.
    dice.choice([os.kill, os.killpg])(run.pid, chosen)
    try:
        status = run.wait(EXIT_TIMEOUT)
    except subprocess.TimeoutExpired:
        run.kill()
        run.wait()
        return ["hangs"]
    results = ["ended by the signal" if status < 0 else "ended by themselves"]
    if status == 0 and not done.exists():
        results.append("false successes")
    # Only after KILL may the services outlast smartdelay, for as long as it takes to stop them.
    limit = time.monotonic() + (EXIT_TIMEOUT if chosen == signal.SIGKILL else 0)
    while (left := processes_of(f"SOAK={mark}".encode())) and time.monotonic() < limit:
        time.sleep(0.02)
    for pid in left:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return results + ["orphans"] * len(left)


def run() -> None:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        counts = Counter(result for results in pool.map(one_run, range(RUNS)) for result in results)
    columns = ["ended by the signal", "ended by themselves", "orphans", "hangs", "false successes"]
    table("Random signals", " | ".join(["runs", *columns]), [(RUNS, *(counts[column] for column in columns))])
