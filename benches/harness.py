"""What the benchmarks share: timing processes, taking turns, and printing tables."""

import json
import os
import random
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target/release"
PEERS = ROOT / "target/peers"
SILENT = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]

# Each figure of the table that is being made, with its target.
pending_targets: list[tuple[float, float]] = []


def start(argv: list[str]) -> int:
    return os.posix_spawnp(argv[0], argv, os.environb, file_actions=SILENT)


def finish(pid: int, succeeds: bool = True) -> float:
    """Waits for a process, and gives the CPU seconds that it used."""
    _, status, usage = os.wait4(pid, 0)
    if (status == 0) != succeeds:
        raise RuntimeError(f"unexpected wait status {status}")
    return usage.ru_utime + usage.ru_stime


def seconds(argv: list[str]) -> float:
    began = time.perf_counter()
    finish(start(argv))
    return time.perf_counter() - began


def in_turns(measure: Callable[[Any], float], subjects: dict[str, Any], rounds: int) -> dict[str, float]:
    """The median for each subject. Each round takes them in a new order, so that drift favours none."""
    samples: dict[str, list[float]] = {name: [] for name in subjects}
    for _ in range(rounds):
        for name in random.sample(list(subjects), len(subjects)):
            samples[name].append(measure(subjects[name]))
    return {name: median(values) for name, values in samples.items()}


def peak_mib(script: str) -> float:
    """The peak memory of what follows MEASURED in a shell script. Started by us, it would inherit ours."""
    timed = script.replace("MEASURED", "/usr/bin/time -f %M -o peak")
    subprocess.run(["sh", "-c", timed], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=False)
    return int(Path("peak").read_text().split()[-1]) / 1024


def report(path: str) -> Any:
    return json.loads(Path(path).read_text())


def allow_many_files() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def closed_port() -> socket.socket:
    """A loopback port that refuses until someone calls listen."""
    port = socket.socket()
    port.bind(("127.0.0.1", 0))
    return port


def table(title: str, head: str, rows: Iterable[Iterable[object]]) -> None:
    """Prints a table as Markdown. The targets of its figures go to stderr, since they are no part of the manual."""
    say = partial(print, flush=True)
    say(f"\n### {title}\n\n| {head} |\n|{'---|' * (head.count('|') + 1)}")
    for row in rows:
        say(f"| {' | '.join(map(str, row))} |")
    for value, target in pending_targets:
        say(f"{'met' if value <= target else 'MISSED'}: {value:.3g}, for a target of {target:g}", file=sys.stderr)
    pending_targets.clear()


def ms(duration: float) -> str:
    return f"{duration * 1000:.{2 if duration < 0.01 else 0}f} ms"


def against(value: float, target: float) -> str:
    """Formats a figure, and has the next table check it against the most that it was meant to be."""
    pending_targets.append((value, target))
    return f"{value:.3g}"
