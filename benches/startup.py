"""What it costs to wrap a command, and how well a delay is kept."""

import shutil
import subprocess
from pathlib import Path
from statistics import median

from harness import RELEASE, ROOT, against, in_turns, ms, peak_mib, report, seconds, table


def static_binary() -> Path:
    built = subprocess.run([ROOT / "scripts/build-static"], check=True, stdout=subprocess.PIPE, text=True)
    return Path(built.stdout.strip())


def run() -> None:
    binaries = {"default": RELEASE / "smartdelay", "static": static_binary()}
    peers = ["timeout 5 true", "retry true", "attempt true"]
    # Full paths, so that no one pays for a longer search than another.
    subjects = {peer: [shutil.which(peer.split()[0]), *peer.split()[1:]] for peer in peers}
    subjects |= {build: [str(binary), "true"] for build, binary in binaries.items()}
    subjects["options"] = [str(binaries["default"]), "-t", "5", "true"]
    subjects["all options"] = [str(binaries["default"]), "-t", "5", "-d", "1s", "true"]
    took = in_turns(seconds, subjects, 3000)
    targets = {"default": ("timeout 5 true", 1.1), "static": ("retry true", 1.0)}
    rows = [(f"`{peer}`", ms(took[peer]), "", "", "") for peer in peers]
    for build, (peer, target) in targets.items():
        ratio = f"{against(took[build] / took[peer], target)} × `{peer.split()[0]}`"
        memory = against(peak_mib(f"MEASURED {binaries[build]} -q true"), 6)
        size = against(binaries[build].stat().st_size / 2**20, 6.5)
        rows.append((f"`smartdelay true`, {build} build", ms(took[build]), ratio, memory, size))
    ratio = f"{against(took['options'] / took['timeout 5 true'], 1.1)} × `timeout`"
    rows.append(("`smartdelay -t 5 true`, default build", ms(took["options"]), ratio, "", ""))
    ratio = f"{took['all options'] / took['timeout 5 true']:.3g} × `timeout`"
    rows.append(("`smartdelay -t 5 -d 1s true`, default build", ms(took["all options"]), ratio, "", ""))
    table("Wrapping `true`", "command | time | ratio | peak MiB | file MiB", rows)

    errors = []
    for delay, attempts in [("1ms", 500), ("100ms", 40), ("5s", 4)]:
        options = f"-q -s fixed -d {delay} -n {attempts} --report r false"
        subprocess.run(["smartdelay", *options.split()], stdin=subprocess.DEVNULL, check=False)
        history = report("r")["history"]
        due = [one["started_ms"] + one["duration_ms"] + one["delay_ms"] for one in history[:-1]]
        errors.append((delay, against(median(abs(one["started_ms"] - at) for one, at in zip(history[1:], due)), 1)))
    table("A real sleep against its plan", "delay | median error in ms", errors)
