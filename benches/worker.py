"""The worker's styles on a load that is quiet and then busy, and a worker's health over 100,000 runs."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import ms, report, table

STYLES = {
    "binary": "--adapt binary",
    "step": "--adapt step",
    "hybrid": "--adapt hybrid",
    "fixed 128ms": "-s fixed",
    "fixed 1s": "-s fixed -d 1s",
    "binary, `--wake-on`": "--wake-on new",
}
QUIET_SECONDS = [16, 20, 24]
ITEMS, ITEM_GAP = 200, 0.1
JOB = 'for item in new/*; do [ -e "$item" ] && exec mv "$item" done; done; exit 3'


def quiet_then_busy(quiet: int) -> dict[str, tuple[int, int, float, float]]:
    """For each style, side by side: empty polls when quiet and when busy, and the median and worst wait."""
    folders = {name: Path(f"{quiet}-{index}") for index, name in enumerate(STYLES)}
    workers = []
    for name, folder in folders.items():
        (folder / "new").mkdir(parents=True)
        (folder / "done").mkdir()
        # The report keeps only its last 1,000 runs, so the job keeps count.
        job = JOB.replace("exit 3", "echo >>empty; exit 3")
        argv = ["smartdelay", "-q", "--worker", "--idle-on", "3", *STYLES[name].split(), "-c", job]
        workers.append(subprocess.Popen(argv, cwd=folder, stdin=subprocess.DEVNULL))
    time.sleep(quiet)
    when_quiet = {name: (folder / "empty").stat().st_size for name, folder in folders.items()}
    for item in range(ITEMS):
        for folder in folders.values():
            (folder / f"new/{item:03}").touch()
        time.sleep(ITEM_GAP)
    when_busy = {name: (folder / "empty").stat().st_size - when_quiet[name] for name, folder in folders.items()}
    give_up = time.monotonic() + 60
    while any(os.listdir(folder / "new") for folder in folders.values()) and time.monotonic() < give_up:
        time.sleep(0.1)
    for worker in workers:
        worker.terminate()
        worker.wait()
    results = {}
    for name, folder in folders.items():
        # The move set each item's change time.
        waits = [item.stat().st_ctime - item.stat().st_mtime for item in (folder / "done").iterdir()]
        results[name] = (when_quiet[name], when_busy[name], median(waits), max(waits))
    return results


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
    rounds = [quiet_then_busy(quiet) for quiet in QUIET_SECONDS]
    rows = []
    for name in STYLES:
        quiet, busy, usual, worst = map(median, zip(*(results[name] for results in rounds)))
        rows.append((name, quiet, busy, ms(usual), ms(worst)))
    table("Worker styles", "style | empty polls, quiet | empty polls, busy | median wait | worst wait", rows)
    endurance()
