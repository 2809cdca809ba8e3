#!/usr/bin/env python3
"""Captures the samples of --triage: runs each of cases.py against flaky.py, and rewrites tests/data/triage/captured.

Usage: scripts/triage/capture.py [PROGRAM...]    With no program it captures all that are on the PATH.

It needs Linux and root. The programs run in namespaces of their own, which reach nothing but loopback. They see an empty
/home, /run and /tmp, so they have to be installed elsewhere, and of the caller's variables only PATH and RUSTUP_HOME.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path

import flaky
from cases import Case, every_case

HERE = Path(__file__).resolve().parent
SERVER = Path("/home/server")
ROOT_CERTIFICATE = str(SERVER / "root.pem")
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], *glob("/usr/lib/postgresql/*/bin")])
ENVIRONMENT = {
    "PATH": SEARCH_PATH,
    "HOME": "/home/user",
    "LANG": "C.UTF-8",
    "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
    "SSL_CERT_FILE": ROOT_CERTIFICATE,
    "GIT_TERMINAL_PROMPT": "0",
    **{f"GIT_{role}_{field}": "user" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")},
    # These would ask other hosts, in vain.
    "AWS_EC2_METADATA_DISABLED": "true",
    "CHECKPOINT_DISABLE": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "YARN_DISABLE_SELF_UPDATE_CHECK": "true",
}


def isolate() -> None:
    """Hides the machine's files and sockets, and starts the servers."""
    setup = (HERE / "setup.sh").read_text()
    script = """
        ip link set lo up
        # Yarn takes a machine with only loopback to be offline. This link leads nowhere.
        ip link add eth0 type veth peer name eth1
        ip address add 192.0.2.1/32 dev eth0
        ip link set eth0 up
        ip link set eth1 up
        hostname localhost
        for folder in /home /tmp; do mount -t tmpfs none $folder; done
        mkdir /home/user /home/server
        echo nameserver 127.0.0.1 >/home/server/resolv.conf
        mount --bind /home/server/resolv.conf /etc/resolv.conf
        # ssh and Java take the home folder from here, and sshd needs a user of its own.
        printf '%s\\n' root::0:0::/home/user:/bin/sh sshd:x:1:1::/: nobody:x:65534:65534::/: >/home/server/passwd
        mount --bind /home/server/passwd /etc/passwd
        mount -t tmpfs none /run
    """
    subprocess.run(["sh", "-ec", script], check=True)
    made = subprocess.run(["sh", "-c", setup], env=ENVIRONMENT, capture_output=True, text=True, check=False)
    if made.returncode != 0:
        sys.exit(f"setup.sh failed:\n{made.stderr}")
    flaky.serve(SERVER / "files", SERVER / "trusted.pem", SERVER / "untrusted.pem")


def scrub(output: str, folder: str) -> str:
    """Takes out where things are on this machine, and the public hosts that programs name in their advice."""
    output = output.replace(folder, "/home/user/job")
    output = re.sub(r"\bPATH=\S+(\n +[^\s=]+$)*", "PATH=/opt/tools/bin", output, flags=re.MULTILINE)
    prefixes = {str(Path(entry).parent) for entry in SEARCH_PATH.split(os.pathsep)} - {"/", ".", "/usr", "/usr/local"}
    for prefix in sorted(prefixes, key=len, reverse=True):
        output = output.replace(prefix, "/opt/tools")
    return re.sub(r"(https?://)(?!127\.|localhost)[\w.-]+\.(?:com|org|io|net|dev|sh)\b", r"\1docs.example", output)


def capture(case: Case) -> str:
    """The case as a sample: a heading, and its output behind a margin."""
    folder = tempfile.mkdtemp(dir="/home/user")
    # Gradle shares a home, and so its daemon, since it is slow to start. For the rest a cache would hide the fault.
    home = {"HOME": folder, "GOCACHE": "/home/user/go", "GRADLE_USER_HOME": "/home/user/gradle"}
    job = Path(folder, "job")
    job.mkdir()
    with tempfile.TemporaryFile() as log:
        command = ["timeout", "200", "sh", "-c", case.script]
        variables = ENVIRONMENT | home | case.address()
        status = subprocess.call(command, cwd=job, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        log.seek(0)
        output = scrub(log.read().decode(errors="replace"), str(job)).replace(folder, "/home/user")
    lines = output.removesuffix("\n").split("\n") if output else []
    return f"{case.label} | {case.program} | {status} | {case.name}\n" + "".join(f"    {line}\n" for line in lines)


def main() -> None:
    cases = every_case()
    known = list(dict.fromkeys(case.program for case in cases))
    programs = sys.argv[1:] or known
    if not set(programs) <= set(known):
        sys.exit(f"{__doc__}\nPrograms: {' '.join(known)}")
    if os.getpid() != 1:
        # As the first process of a namespace, we take every daemon with us when we end.
        namespaces = ["--net", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc"]
        os.execvp("unshare", ["unshare", *namespaces, sys.executable, "-B", *sys.argv])
    # The current folder stays within reach even if it is below /home.
    os.chdir(HERE.parent.parent / "tests/data/triage/captured")
    isolate()
    for program in programs:
        if not shutil.which(program, path=SEARCH_PATH):
            print(f"{program}: not installed, so its samples stay as they are", flush=True)
            continue
        with ThreadPoolExecutor(1 if program == "gradle" else 4) as pool:
            samples = list(pool.map(capture, [case for case in cases if case.program == program]))
        Path(f"{program}.txt").write_text("\n".join(samples))
        print(f"{program}: {len(samples)} samples", flush=True)


if __name__ == "__main__":
    main()
