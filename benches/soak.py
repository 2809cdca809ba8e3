"""Sends random signals at random moments to runs with --start or --supervise, and counts what must never happen."""

import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

from harness import table

RUNS = 2000
AT_ONCE = 4
# A run that has not ended by then hangs. Undisturbed, one takes less than a second.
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
FAULTS = ["orphans", "hangs", "false successes"]
COLUMNS = ["during a detach", "ended by the signal", "ended by themselves", *FAULTS]

# Writes what a run needs into its folder, and gives its command. A run that may succeed makes the file `done`.
Prepare = Callable[[random.Random, Path], list[str]]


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


def with_start(dice: random.Random, _folder: Path) -> list[str]:
    argv = ["smartdelay", "-k", "50ms", "--start", dice.choice(SERVICES), "--says", "ready"]
    if dice.random() < 0.5:
        argv += ["--teardown", "sleep 0.01", "--next", "--start", dice.choice(SERVICES), "-c", "sleep 0.01"]
    return [*argv, "--", "sh", "-c", "sleep 0.03 && : >done"]


def detach_recipe(dice: random.Random, name: str, script: str) -> str:
    """The file NAME.detaching is not empty for as long as that goes on."""
    options = dice.choice(["", "-c 'sleep 0.01'", "--teardown 'sleep 0.01'"])
    detach = f'smartdelay -k 50ms --name {name} --start "{script}" --says ready {options} --detach'
    return f"\t@echo >{name}.detaching; {detach} && : >{name}.detaching\n"


def with_supervise(dice: random.Random, folder: Path) -> list[str]:
    """Two services start at once, and a third after one of them. In some runs the tests kill that one."""
    if dice.random() < 0.2:
        # The file `done` is never made, since such a run must not succeed.
        last = "echo \\$$\\$$ >pid; echo ready; exec sleep 1000"
        tests = "kill -KILL $$(cat pid); while grep -qs '^State:.[^Z]' /proc/$$(cat pid)/status; do :; done"
    else:
        last, tests = dice.choice(SERVICES), "sleep 0.03 && : >done"
    rules = [
        f"test: api cache\n\t@{tests}\n",
        f"api: db\n{detach_recipe(dice, 'api', last)}",
        *(f"{name}:\n{detach_recipe(dice, name, dice.choice(SERVICES))}" for name in ["db", "cache"]),
    ]
    (folder / "Makefile").write_text("".join(rules))
    return ["smartdelay", "-k", "50ms", "--supervise", "make", "-j", "test"]


def start(argv: list[str], folder: Path) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    marked = os.environ | {"SOAK": f"{folder}."}
    return subprocess.Popen(
        argv, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet, env=marked, start_new_session=True
    )


def kill_orphans(folder: Path, grace: float) -> int:
    """Counts the processes of the run in `folder` that are still there after `grace` seconds."""
    limit = time.monotonic() + grace
    while (left := processes_of(f"SOAK={folder}.".encode())) and time.monotonic() < limit:
        time.sleep(0.02)
    for pid in left:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return len(left)


def undisturbed_seconds(prepare: Prepare, seed: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        argv = prepare(random.Random(seed), Path(name))
        began = time.monotonic()
        start(argv, Path(name)).wait(EXIT_TIMEOUT)
        return time.monotonic() - began


def disturb(argv: list[str], folder: Path, dice: random.Random, latest: float) -> list[str]:
    """The columns that this run counts in. Its signal comes within `latest` seconds."""
    run = start(argv, folder)
    time.sleep(dice.uniform(0, latest))
    chosen = dice.choice(SIGNALS)
    is_detaching = any(mark.stat().st_size for mark in folder.glob("*.detaching"))
    results = ["during a detach"] if is_detaching else []
    # Until it is waited for, the run's ID and its group's cannot be anyone else's.
    dice.choice([os.kill, os.killpg])(run.pid, chosen)
    try:
        status = run.wait(EXIT_TIMEOUT)
    except subprocess.TimeoutExpired:
        run.kill()
        run.wait()
        kill_orphans(folder, 0)
        return [*results, "hangs"]
    results.append("ended by the signal" if status < 0 else "ended by themselves")
    if status == 0 and not (folder / "done").exists():
        results.append("false successes")
    # Only after KILL may the services outlast smartdelay, for as long as it takes to stop them.
    return results + ["orphans"] * kill_orphans(folder, EXIT_TIMEOUT if chosen == signal.SIGKILL else 0)


def one_run(prepare: Prepare, latest: float, seed: int) -> list[str]:
    dice = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        results = disturb(prepare(dice, Path(name)), Path(name), dice, latest)
    if faults := set(results) & set(FAULTS):
        print(f"{prepare.__name__}, seed {seed}: {', '.join(faults)}", flush=True)
    return results


def soak(prepare: Prepare) -> list[int]:
    """A count for each column. The signals are spread over the time that a run takes on this machine."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        latest = 1.2 * median(pool.map(partial(undisturbed_seconds, prepare), range(40)))
        runs = pool.map(partial(one_run, prepare, latest), range(RUNS))
        counts = Counter(result for results in runs for result in results)
    return [counts[column] for column in COLUMNS]


def run() -> None:
    kinds = {"`--start`": with_start, "`--supervise make -j`": with_supervise}
    rows = [(kind, RUNS, *soak(prepare)) for kind, prepare in kinds.items()]
    table("Random signals", " | ".join(["under", "runs", *COLUMNS]), rows)
