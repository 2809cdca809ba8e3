"""The whole job: start a trivial Node.js server, wait for it, run `true`, and stop it."""

from pathlib import Path

from harness import against, allow_many_files, closed_port, in_turns, ms, report, seconds, table

SERVER = "require('http').createServer((_, reply) => reply.end('ok')).listen(process.argv[2], '127.0.0.1')"


def whole_job(tool: str) -> float:
    with closed_port() as socket:
        port = socket.getsockname()[1]
    start, url = f"node server.js {port}", f"http://127.0.0.1:{port}"
    if tool == "smartdelay":
        return seconds([tool, "--start", start, "--for", url, "--", "true"])
    return seconds([tool, start, url, "true"])


def stopping(count: int) -> float:
    services = ["--start", "echo ready; exec sleep 1000"] * count
    seconds(["smartdelay", *services, "--says", "ready", "--match-count", str(count), "--report", "r", "--", "true"])
    return report("r")["stop_ms"] / 1000


def many_services() -> None:
    allow_many_files()
    took = in_turns(stopping, {"few": 50, "many": 300}, 5)
    row = (ms(took["few"]), ms(took["many"]), against(took["many"] / took["few"], 9))
    table("Stopping many services", "50 | 300 | ratio", [row])


def run() -> None:
    many_services()
    Path("server.js").write_text(SERVER)
    Path("package.json").write_text("{}")
    took = in_turns(whole_job, {"ours": "smartdelay", "theirs": "start-server-and-test"}, 15)
    row = (ms(took["ours"]), ms(took["theirs"]), against(took["ours"] / took["theirs"], 0.1))
    table("Start, wait, run and stop", "smartdelay | start-server-and-test | ratio", [row])
