"""How soon the Windows binary, under Wine, notices what it has to poll for."""

import random
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import TextIO

from harness import ROOT, against, ms, table

TARGET_MS = 50
WAITS = 41
# What makes each check pass, given the log, which is held open.
CHANGES: dict[str, Callable[[TextIO], object]] = {
    "--file spot/ready": lambda _: Path("spot/ready").touch(),
    "--gone spot/lock": lambda _: Path("spot/lock").unlink(),
    "--glob spot/*.done": lambda _: Path("spot/a.done").touch(),
    "--log spot/log ready": lambda log: print("ready", file=log, flush=True),
}


def lag(binary: str, check: str) -> float:
    """From the change until smartdelay says that it has succeeded. Wine's own exit would add to that."""
    shutil.rmtree("spot", ignore_errors=True)
    Path("spot").mkdir()
    Path("spot/lock").touch()
    # With so long a delay, only the watcher can end the wait.
    argv = [str(ROOT / "scripts/windows"), "wine", binary, "-t", "1m", "-d", "1h", *check.split()]
    with open("spot/log", "w") as log, subprocess.Popen(argv, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as waiter:
        assert waiter.stderr
        waiter.stderr.readline()
        time.sleep(random.uniform(0.3, 0.5))
        changed = time.perf_counter()
        CHANGES[check](log)
        said = waiter.stderr.readline()
        noticed = time.perf_counter()
    if b"succeeded" not in said:
        raise RuntimeError(f"{check}: {said!r}")
    return noticed - changed


def run() -> None:
    built = subprocess.run([ROOT / "scripts/build-static", "windows"], check=True, stdout=subprocess.PIPE, text=True)
    rows = []
    for check in CHANGES:
        lags = [lag(built.stdout.strip(), check) for _ in range(WAITS)]
        rows.append((f"`{check}`", ms(median(lags)), f"{against(max(lags) * 1000, TARGET_MS)} ms"))
    table("Noticing under Wine", f"check | lag | the longest of {WAITS}", rows)
