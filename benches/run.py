#!/usr/bin/env python3
"""Measures smartdelay beside its peers, and prints the figures of docs/benchmarks.md.

Usage: benches/run.py [TOPIC...]    With no topic it runs all, in about an hour.

Our own targets stand in each topic's file, as the second argument of `against`. Stderr says which were met.

It needs Linux, micromamba for the static build, root for Wine, 3 GiB of temporary space and a quiet machine, and talks to loopback only.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import ends
import herd
import learning
import noticing
import scale
import servers
import services
import share
import soak
import stack
import startup
import triaging
import volume
import wine
import worker
from harness import PEERS, RELEASE, ROOT

TOPICS: dict[str, Callable[[], None]] = {
    "startup": startup.run,
    "noticing": noticing.run,
    "wine": wine.run,
    "ends": ends.run,
    "servers": servers.run,
    "services": services.run,
    "stack": stack.run,
    "soak": soak.run,
    "volume": volume.run,
    "triage": triaging.run,
    "scale": scale.run,
    "herd": herd.run,
    "share": share.run,
    "worker": worker.run,
    "learning": learning.run,
}
PACKAGES = {
    "timeout": "coreutils",
    "retry": "retry",
    "wait-for-it": "wait-for-it",
    "inotifywait": "inotify-tools",
    "time": "time",
    "openssl": "openssl",
    "make": "make",
    "curl": "curl",
    "jq": "jq",
    "pidwait": "procps",
    "npm": "npm",
    "psql": "postgresql",
    "redis-server": "redis-server",
}


def prepare() -> None:
    """Builds smartdelay, fetches the peers that need no root, and names the others."""
    missing = [package for program, package in PACKAGES.items() if not shutil.which(program)]
    if missing:
        sys.exit(f"first run: apt-get install {' '.join(missing)}")
    subprocess.run(["cargo", "build", "--quiet", "--release", "--locked"], cwd=ROOT, check=True)
    if not (PEERS / "bin/attempt").exists():
        subprocess.run(["cargo", "install", "--quiet", "--root", PEERS, "attempt-cli@1.1.1"], check=True)
    if not (PEERS / "node_modules/.bin/concurrently").exists():
        peers = ["wait-on@9.5.1", "start-server-and-test@3.0.13", "concurrently@9.2.5", "vite@8"]
        subprocess.run(["npm", "install", "--silent", "--prefix", PEERS, *peers], check=True)
    if not (PEERS / "python").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / "python"], check=True)
    requirements = stack.EXAMPLE / "requirements.txt"
    subprocess.run([PEERS / "python/bin/pip", "install", "--quiet", "--requirement", requirements], check=True)
    folders = [RELEASE, PEERS / "bin", PEERS / "node_modules/.bin", os.environ["PATH"]]
    os.environ["PATH"] = os.pathsep.join(map(str, folders))


def restore_signals() -> None:
    """Under `nohup` or `&` these are ignored, and so they would be by all that the benchmarks start and signal."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGHUP, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)


def main() -> None:
    topics = sys.argv[1:] or list(TOPICS)
    if not set(topics) <= set(TOPICS):
        sys.exit(f"{__doc__}\nTopics: {' '.join(TOPICS)}")
    restore_signals()
    prepare()
    cpu = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line or not line)
    print(f"{os.cpu_count()} cores,{cpu.partition(':')[2]}, Linux {os.uname().release}")
    for topic in topics:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            TOPICS[topic]()


if __name__ == "__main__":
    main()
