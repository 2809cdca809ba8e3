"""Detached services: what they cost, and the stack of examples/stack beside concurrently with wait-on."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import PEERS, ROOT, against, finish, in_turns, ms, report, seconds, start, table

EXAMPLE = ROOT / "examples/stack"
ROUNDS = 7
IDLE_SECONDS = 10
TRIVIAL = "echo ready; exec sleep 1000"
DETACH_TRIVIAL = ["smartdelay", "--name", "trivial", "--start", TRIVIAL, "--says", "ready", "--detach"]

# As in the example's Makefile, each with the line by which it says that it is ready.
SERVICES = {
    "db": ("./temporary-postgres $DB_PORT", "ready to accept connections"),
    "cache": ("redis-server --bind 127.0.0.1 --port $CACHE_PORT --save ''", "Ready to accept connections"),
    "api": ("python3 -u api.py", "listening on port"),
    "worker": ("python3 -u worker.py", "waiting for orders"),
    "web": ("vite --host 127.0.0.1 --port $WEB_PORT --strictPort", "ready in"),
}
MIGRATE = "psql $DATABASE_URL -q -v ON_ERROR_STOP=1 -f schema.sql"


def choose_ports() -> None:
    """Sets the variables that the Makefile would, for the runs that do without it."""
    db, cache, api, web = (subprocess.check_output(["smartdelay", "--free-port"], text=True).strip() for _ in range(4))
    os.environ.update(
        DB_PORT=db,
        CACHE_PORT=cache,
        API_PORT=api,
        WEB_PORT=web,
        DATABASE_URL=f"postgres://shop@127.0.0.1:{db}/postgres",
        REDIS_URL=f"redis://127.0.0.1:{cache}",
        VITE_API_URL=f"http://127.0.0.1:{api}",
        WEB_URL=f"http://127.0.0.1:{web}",
    )


@contextmanager
def started_bare(script: str, ready: str) -> Iterator[float]:
    """Runs a service with no smartdelay, and gives the seconds until it printed `ready`."""
    began = time.perf_counter()
    with subprocess.Popen(
        script,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as service:
        try:
            if not any(ready in line for line in service.stdout or []):
                raise RuntimeError(f"{script} never said {ready!r}")
            yield time.perf_counter() - began
        finally:
            os.killpg(service.pid, signal.SIGINT)
            service.communicate()


def longest_chain() -> float:
    """Each start-up is timed with the machine to itself, and the chain is put together from those times."""
    choose_ports()
    with ExitStack() as running:

        def start_up(name: str) -> float:
            return running.enter_context(started_bare(*SERVICES[name]))

        migrated = start_up("db") + seconds(["sh", "-c", MIGRATE])
        backends = max(migrated, start_up("cache"))
        return max(backends + start_up("api"), backends + start_up("worker"), start_up("web"))


def ready_bare() -> float:
    """In the Makefile's order, with no smartdelay and no make. Unlike in the chain, the services share the cores."""
    choose_ports()
    with ExitStack() as running, ThreadPoolExecutor(len(SERVICES)) as pool:

        def start_up(name: str) -> None:
            running.enter_context(started_bare(*SERVICES[name]))

        began = time.perf_counter()
        web, cache = pool.submit(start_up, "web"), pool.submit(start_up, "cache")
        start_up("db")
        seconds(["sh", "-c", MIGRATE])
        cache.result()
        for last in (web, pool.submit(start_up, "api"), pool.submit(start_up, "worker")):
            last.result()
        return time.perf_counter() - began


def ready_under_make() -> float:
    began = time.time()
    seconds(["smartdelay", "--supervise", "sh", "-c", "make -j up && date +%s.%N >ready"])
    return float(Path("ready").read_text()) - began


def job_under_make() -> float:
    return seconds(["smartdelay", "--supervise", "make", "-j", "test"])


def job_under_concurrently() -> float:
    choose_ports()
    script = {name: script for name, (script, _) in SERVICES.items()}
    # wait-on sees only the port, which PostgreSQL opens before it takes a login.
    ports = "wait-on tcp:127.0.0.1:$DB_PORT tcp:127.0.0.1:$CACHE_PORT"
    commands = [
        "wait-on $VITE_API_URL/orders $WEB_URL && python3 -m unittest",
        script["db"],
        script["cache"],
        script["web"],
        f"{ports} && until {MIGRATE}; do sleep 0.1; done && {script['api']}",
        f"{ports} && until psql $DATABASE_URL -c 'table orders'; do sleep 0.1; done && {script['worker']}",
    ]
    return seconds(["concurrently", "--kill-others", "--kill-signal", "SIGINT", "--success", "command-0", *commands])


def first_process(status_table: str) -> int:
    return int(status_table.splitlines()[1].split()[2])


def crash_to_exit() -> float:
    """From KILL to the worker's script until smartdelay has exited, less the time that it took to stop the services."""
    status = Path("status")
    status.unlink(missing_ok=True)
    script = f"make -j up && smartdelay --status worker >new && mv new {status} && exec make -s -f sleep.mk"
    Path("sleep.mk").write_text("test:\n\tsleep 1000\n")
    supervisor = start(["smartdelay", "--report", "report", "--supervise", "sh", "-c", script])
    seconds(["smartdelay", "--file", str(status)])
    time.sleep(0.2)
    began = time.perf_counter()
    os.kill(first_process(status.read_text()), signal.SIGKILL)
    finish(supervisor, succeeds=False)
    return time.perf_counter() - began - report("report")["stop_ms"] / 1000


def trivial_detached() -> float:
    return seconds(DETACH_TRIVIAL) + seconds(["smartdelay", "--stop"])


def trivial_bare() -> float:
    began = time.perf_counter()
    with started_bare(TRIVIAL, "ready"):
        pass
    return time.perf_counter() - began


def field(file: Path, name: str) -> int:
    """A number in a file of /proc."""
    return next(int(line.split()[1]) for line in file.read_text().splitlines() if line.startswith(f"{name}:"))


def idle_cost() -> tuple[int, float]:
    """The wake-ups and the MiB of the two processes that smartdelay keeps for a service."""
    seconds(DETACH_TRIVIAL)
    try:
        service = first_process(subprocess.check_output(["smartdelay", "--status"], text=True))
        keeper = field(Path(f"/proc/{service}/status"), "PPid")
        holder = field(Path(f"/proc/{keeper}/status"), "PPid")
        ours = [Path(f"/proc/{pid}") for pid in (holder, keeper)]

        def switches() -> int:
            threads = [status for process in ours for status in process.glob("task/*/status")]
            kinds = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"]
            return sum(field(status, kind) for status in threads for kind in kinds)

        time.sleep(1)
        before = switches()
        time.sleep(IDLE_SECONDS)
        return switches() - before, sum(field(process / "smaps_rollup", "Pss_Anon") for process in ours) / 1024
    finally:
        seconds(["smartdelay", "--stop"])


def medians(rounds: int, **measures: Callable[[], float]) -> dict[str, float]:
    return in_turns(lambda measure: measure(), measures, rounds)


def run() -> None:
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "node_modules", "*.port"))
    environment = dict(os.environ)
    os.environ["PATH"] = f"{PEERS}/python/bin{os.pathsep}{os.environ['PATH']}"
    stack = medians(
        ROUNDS,
        chain=longest_chain,
        bare=ready_bare,
        ready=ready_under_make,
        ours=job_under_make,
        theirs=job_under_concurrently,
        crash=crash_to_exit,
    )
    os.environ.clear()
    os.environ.update(environment)
    ready, chain, ours, theirs = stack["ready"], stack["chain"], stack["ours"], stack["theirs"]
    rows = [
        ("until it is ready", ms(ready), f"its longest chain, {ms(chain)}", against(ready / chain, 1.1)),
        ("until it is ready", ms(ready), f"started directly, {ms(stack['bare'])}", f"{ready / stack['bare']:.3g}"),
        ("the whole job", ms(ours), f"concurrently with wait-on, {ms(theirs)}", f"{ours / theirs:.3g}"),
    ]
    table("A stack under make", "the stack | `--supervise make -j` | beside | ratio", rows)

    trivial = medians(100, detached=trivial_detached, bare=trivial_bare)
    wake_ups, memory = idle_cost()
    costs = [
        ("ms from a crash to the exit, beyond the stop", against(stack["crash"] * 1000, 100)),
        ("ms that `--detach` and `--stop` add", against((trivial["detached"] - trivial["bare"]) * 1000, 20)),
        (f"wake-ups in {IDLE_SECONDS} idle seconds", against(wake_ups, 0)),
        ("MiB of its own", against(memory, 4)),
    ]
    table("A detached service", "a detached service | cost", costs)
