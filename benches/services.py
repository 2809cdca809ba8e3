"""The whole job: start a trivial Node.js server, wait for it, run `true`, and stop it."""

import os
import signal
import time
from pathlib import Path

from harness import against, allow_many_files, closed_port, finish, in_turns, ms, report, seconds, start, table

SERVER = "require('http').createServer((_, reply) => reply.end('ok')).listen(process.argv[2], '127.0.0.1')"


def whole_job(tool: str) -> float:
    with closed_port() as socket:
        port = socket.getsockname()[1]
    server, url = f"node server.js {port}", f"http://127.0.0.1:{port}"
    if tool == "smartdelay":
        return seconds([tool, "--start", server, "--for", url, "--", "true"])
    return seconds([tool, server, url, "true"])


def stopping(count: int) -> float:
    services = ["--start", "echo ready; exec sleep 1000"] * count
    seconds(["smartdelay", *services, "--says", "ready", "--match-count", str(count), "--report", "r", "--", "true"])
    return report("r")["stop_ms"] / 1000


def stopping_bare(count: int) -> float:
    """The floor: TERM to as many processes, and reaping them."""
    pids = [start(["sleep", "1000"]) for _ in range(count)]
    time.sleep(1)
    began = time.perf_counter()
    for pid in pids:
        os.kill(pid, signal.SIGTERM)
    for pid in pids:
        finish(pid, succeeds=False)
    return time.perf_counter() - began


def many_services() -> None:
    allow_many_files()
    counts = {"few": 50, "many": 300}
    took = in_turns(stopping, counts, 5)
    bare = in_turns(stopping_bare, counts, 5)
    rows = [
        ("smartdelay", ms(took["few"]), ms(took["many"]), against(took["many"] / took["few"], 9)),
        ("`kill` and `wait`", ms(bare["few"]), ms(bare["many"]), f"{bare['many'] / bare['few']:.3g}"),
    ]
    table("Stopping many services", "stopped by | 50 | 300 | ratio", rows)


def run() -> None:
    many_services()
    Path("server.js").write_text(SERVER)
    Path("package.json").write_text("{}")
    took = in_turns(whole_job, {"ours": "smartdelay", "theirs": "start-server-and-test"}, 15)
    row = (ms(took["ours"]), ms(took["theirs"]), against(took["ours"] / took["theirs"], 0.1))
    table("Start, wait, run and stop", "smartdelay | start-server-and-test | ratio", [row])
