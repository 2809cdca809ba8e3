"""What it costs to wrap a command, and how well a delay is kept."""

import shlex
import shutil
import subprocess
from pathlib import Path
from statistics import median

from harness import RELEASE, ROOT, against, in_turns, ms, peak_mib, report, seconds, table

# Command lines, and the most that each is meant to take, as a ratio to `timeout 5 true`.
TARGETS = {"-t 5 true": 1.05, "-t 5 -d 1s true": None, "-t 5 -f /": 0.8}


def static_binary() -> Path:
    built = subprocess.run([ROOT / "scripts/build-static"], check=True, stdout=subprocess.PIPE, text=True)
    return Path(built.stdout.strip())


def start_up() -> None:
    built = {"default": RELEASE / "smartdelay", "static": static_binary()}
    # Copied as an install does. A file that a linker has just written is slower to map.
    builds = {build: Path(shutil.copy(binary, build)).resolve() for build, binary in built.items()}
    peers = ["timeout 5 true", "retry true", "attempt true"]
    # Full paths, so that no one pays for a longer search than another.
    subjects = {peer: [str(shutil.which(peer.split()[0])), *peer.split()[1:]] for peer in peers}
    for build, binary in builds.items():
        subjects |= {f"{build} {options}": [str(binary), *options.split()] for options in TARGETS}
    took = in_turns(seconds, subjects, 3000)

    def row(name: str, target: float | None, is_ours: bool) -> tuple[str, ...]:
        ratio = took[name] / took["timeout 5 true"]
        peak = peak_mib(f"MEASURED {shlex.join(subjects[name])} 2>/dev/null")
        size = Path(subjects[name][0]).stat().st_size / 2**20
        memory = (against(peak, 6), against(size, 6.5)) if is_ours else (f"{peak:.3g}", f"{size:.3g}")
        return f"`{name}`", ms(took[name]), against(ratio, target) if target else f"{ratio:.2f}", *memory

    rows = [row(peer, None, is_ours=False) for peer in peers]
    rows += [row(f"{build} {options}", target, is_ours=True) for build in builds for options, target in TARGETS.items()]
    table("Wrapping a command", "command | time | × `timeout` | peak MiB | file MiB", rows)


def run() -> None:
    start_up()
    errors = []
    for delay, attempts in [("1ms", 500), ("100ms", 40), ("5s", 4)]:
        options = f"-q -s fixed -d {delay} -n {attempts} --report r false"
        subprocess.run(["smartdelay", *options.split()], stdin=subprocess.DEVNULL, check=False)
        history = report("r")["history"]
        due = [one["started_ms"] + one["duration_ms"] + one["delay_ms"] for one in history[:-1]]
        errors.append((delay, against(median(abs(one["started_ms"] - at) for one, at in zip(history[1:], due)), 1)))
    table("A real sleep against its plan", "delay | median error in ms", errors)
