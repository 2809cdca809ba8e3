"""The whole job: start a trivial Node.js server, wait for it, run `true`, and stop it."""

from pathlib import Path

from harness import against, closed_port, in_turns, ms, seconds, table

SERVER = "require('http').createServer((_, reply) => reply.end('ok')).listen(process.argv[2], '127.0.0.1')"


def whole_job(tool: str) -> float:
    with closed_port() as socket:
        port = socket.getsockname()[1]
    start, url = f"node server.js {port}", f"http://127.0.0.1:{port}"
    if tool == "smartdelay":
        return seconds([tool, "--start", start, "--for", url, "--", "true"])
    return seconds([tool, start, url, "true"])


def run() -> None:
    Path("server.js").write_text(SERVER)
    Path("package.json").write_text("{}")
    took = in_turns(whole_job, {"ours": "smartdelay", "theirs": "start-server-and-test"}, 15)
    row = (ms(took["ours"]), ms(took["theirs"]), against(took["ours"] / took["theirs"], 0.1))
    table("Start, wait, run and stop", "smartdelay | start-server-and-test | ratio", [row])
