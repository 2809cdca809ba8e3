"""--learn with the real binary, at a tenth of the scale that tests/learning.rs simulates."""

import random
import shutil
import time
from pathlib import Path
from statistics import mean

from harness import against, finish, ms, report, start, table

WAITERS = {
    "learning": "--learn history -d 10ms",
    "fixed": "-s fixed -d 100ms",
    "default": "-d 10ms",
}
CHANGES = {"then 0.2 s": [0.2], "then 3.2 s": [3.2], "then 0.2 s and 0.8 s by turns": [0.2, 0.8]}


def costs(usual_times: list[float], rng: random.Random) -> dict[str, tuple[float, float]]:
    """Each waiter's mean attempts and lag, from the eleventh run on. All wait for the same file at once."""
    samples: dict[str, list[tuple[int, float]]] = {name: [] for name in WAITERS}
    for usual in usual_times:
        Path("ready").unlink(missing_ok=True)
        pids = [start(f"smartdelay --no-watch -f ready --report {name} {options}".split()) for name, options in WAITERS.items()]
        time.sleep(usual * rng.lognormvariate(0, 0.1))
        ready = time.time()
        Path("ready").touch()
        for name, pid in zip(WAITERS, pids):
            finish(pid)
            # The report is the last thing written, so this counts the saving of the history too.
            samples[name].append((report(name)["attempts"], Path(name).stat().st_mtime - ready))
    return {name: (mean(run[0] for run in runs[10:]), mean(run[1] for run in runs[10:])) for name, runs in samples.items()}


def run() -> None:
    rng = random.Random(1)
    cases = {"0.8 s ± 10%": costs([0.8] * 60, rng)}
    shutil.copy("history", "settled")
    for name, usual in CHANGES.items():
        shutil.copy("settled", "history")
        cases[name] = costs((usual * 20)[:20], rng)
    rows = []
    for name, cost in cases.items():
        (attempts, lag), fixed, default = cost.values()
        verdict = f"lag {against(lag / default[1], 1)} × default"
        if name not in CHANGES:
            verdict = f"attempts {against(attempts / fixed[0], 0.7)}, lag {against(lag / fixed[1], 0.6)} × fixed"
        rows.append((name, *(f"{tries:.1f} / {ms(late)}" for tries, late in cost.values()), verdict))
    table("Learning, with the real binary", "readiness | `--learn` | fixed 100ms | default | ratio", rows)
