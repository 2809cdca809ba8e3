"""How long it takes to confirm a PostgreSQL or Redis that is already up, beside its own client."""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import against, closed_port, in_turns, ms, peak_mib, seconds, table

# PostgreSQL refuses to run as root.
UNPRIVILEGED = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.getuid() == 0 else []


def free_port() -> int:
    with closed_port() as port:
        return int(port.getsockname()[1])


@contextmanager
def serving(argv: list[str], url: str) -> Iterator[None]:
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            subprocess.run(["smartdelay", "-q", "--for", url], check=True)
            yield
        finally:
            server.send_signal(signal.SIGINT)


def make_cluster(tools: Path) -> None:
    """Makes `data`, with a password for SCRAM and a certificate."""
    Path().chmod(0o777)
    Path("password").write_text("secret")
    initdb = f"{tools}/initdb --no-sync -A scram-sha-256 --pwfile password -U postgres -D data"
    openssl = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=db -keyout data/server.key -out data/server.crt"
    for step in (initdb, openssl):
        subprocess.run([*UNPRIVILEGED, *step.split()], check=True, capture_output=True)


def row(name: str, url: str, client: list[str]) -> tuple[str, ...]:
    subjects = {"ours": [shutil.which("smartdelay"), "--for", url], "client": client}
    took = in_turns(seconds, subjects, 300)
    memory = peak_mib(f"MEASURED smartdelay -q --for '{url}'")
    client_memory = peak_mib(f"MEASURED {shlex.join(client)}")
    ratio = against(took["ours"] / took["client"], 0.5)
    return name, ms(took["ours"]), ms(took["client"]), ratio, against(memory, 8), f"{client_memory:.3g}"


def run() -> None:
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    make_cluster(tools)
    port = free_port()
    url = f"postgres://postgres:secret@127.0.0.1:{port}/postgres"
    postgres = [*UNPRIVILEGED, f"{tools}/postgres", "-D", "data", "-p", str(port), "-k", "", "-c", "ssl=on"]
    rows = []
    with serving(postgres, url):
        for name, target in [("PostgreSQL", f"{url}?sslmode=disable"), ("PostgreSQL with TLS", url)]:
            # The psql on Debian's PATH is a Perl script that starts this one, and takes far longer.
            rows.append(row(name, target, [f"{tools}/psql", target, "-c", "select 1"]))
    port = free_port()
    url = f"redis://127.0.0.1:{port}"
    with serving(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], url):
        rows.append(row("Redis", url, [str(shutil.which("redis-cli")), "-u", url, "ping"]))
    table("Confirming a server that is up", "server | `--for` | its client | ratio | peak MiB | the client's", rows)
