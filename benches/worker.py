"""The worker's schedules on clusters of work, and a worker's health over 100,000 runs."""

import os
import random
import subprocess
import time
from pathlib import Path
from statistics import mean

from harness import against, ms, report, table

# The load and the delays are those of "clusters" in tests/loads.rs, ten times as fast.
CLUSTER, GAP, PAUSE = 2.0, 0.2, 18.0
SECONDS = 240
SEEDS = 8
STYLES = {
    "fixed": "-s fixed -d 100ms",
    "binary": "--adapt binary -d 12.8ms",
    "rate": "--adapt rate -d 12.8ms",
    "binary, `--wake-on`": "--adapt binary -d 12.8ms --wake-on new",
}
JOB = 'set -- new/*; [ -e "$1" ] || exit 3; exec mv "$@" done'


def arrivals(seed: int) -> list[float]:
    rng, now, moments = random.Random(seed), 0.0, []
    while now < SECONDS:
        end = now + rng.expovariate(1 / CLUSTER)
        while (now := now + rng.expovariate(1 / GAP)) < end:
            moments.append(now)
        now = end + rng.expovariate(1 / PAUSE)
    return [moment for moment in moments if moment < SECONDS]


def clusters() -> dict[str, tuple[float, float]]:
    """For each style, side by side: its rounds in a minute, and the mean wait from an item's arrival to its handling."""
    folders = {(name, seed): Path(f"{index}-{seed}") for index, name in enumerate(STYLES) for seed in range(SEEDS)}
    workers = []
    for (name, _), folder in folders.items():
        (folder / "new").mkdir(parents=True)
        (folder / "done").mkdir()
        argv = ["smartdelay", "-q", "--report", "report", "--worker", "--idle-on", "3", *STYLES[name].split(), "-c", JOB]
        workers.append(subprocess.Popen(argv, cwd=folder, stdin=subprocess.DEVNULL))
    began = time.monotonic()
    items = sorted((moment, seed) for seed in range(SEEDS) for moment in arrivals(seed))
    for moment, seed in items:
        time.sleep(max(0, began + moment - time.monotonic()))
        for name in STYLES:
            (folders[name, seed] / "new" / str(moment)).write_text("")
    time.sleep(max(0, began + SECONDS - time.monotonic()))
    while any(os.listdir(folder / "new") for folder in folders.values()) and time.monotonic() < began + SECONDS + 60:
        time.sleep(0.1)
    for worker in workers:
        worker.terminate()
        worker.wait()
    costs = {}
    for name in STYLES:
        own = [folders[name, seed] for seed in range(SEEDS)]
        reports = [report(f"{folder}/report") for folder in own]
        # The move set each item's change time.
        waits = [item.stat().st_ctime - item.stat().st_mtime for folder in own for item in (folder / "done").iterdir()]
        costs[name] = (mean(60_000 * one["rounds"] / one["elapsed_ms"] for one in reports), mean(waits))
    return costs


def endurance() -> None:
    census = (
        "sleep 0.2; echo $SMARTDELAY_ATTEMPT $(awk '/VmRSS/ { print $2 }' /proc/$PPID/status)"
        " $(ls /proc/$PPID/fd | wc -l) $(($(wc -w </proc/$PPID/task/$PPID/children) - 1)) >>census"
    )
    job = f"case $SMARTDELAY_ATTEMPT in 2000|10000|100000) {census};; esac; echo $((SMARTDELAY_ATTEMPT % 20))"
    options = r"-q --worker --work-count (\d+) --max-delay 1ms -n 100000 --report r -c"
    subprocess.run(["smartdelay", *options.split(), job], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
    rows = map(str.split, Path("census").read_text().splitlines())
    table(f"A worker over {report('r')['attempts']:,} runs", "at run | memory in KiB | descriptors | other children", rows)


def run() -> None:
    costs = clusters()
    fixed_rounds, fixed_wait = costs["fixed"]
    rows = []
    for name, (rounds, wait) in costs.items():
        score = rounds * wait / (fixed_rounds * fixed_wait)
        rows.append((name, f"{rounds:.0f}", ms(wait), against(score, 0.6) if name == "rate" else f"{score:.2f}"))
    table("Real workers on clusters", "schedule | rounds a minute | mean wait | score", rows)
    endurance()
