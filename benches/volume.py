"""A gigabyte through each path that carries data, and many attempts through the loop."""

import json
import subprocess
import sys
from pathlib import Path

from harness import against, closed_port, in_turns, peak_mib, seconds, table
from servers import free_port

JSON_BYTES = 16_000_000
LINE = "2026-03-02 09:14:07 INFO request served in 12 ms: GET /api/v1/items?page=7 status=200"
TEE = "cat data | MEASURED tee copy | cat; rm copy"
CASES = [
    ("stdin replay", "cat data | MEASURED smartdelay -q cat | cat", "`tee FILE`", TEE, 2),
    ("`--output clean`", "MEASURED smartdelay -q --output clean cat data | cat", "`tee FILE`", TEE, 2),
    # grep stops at the first match when its output is /dev/null.
    ("`--log`, a phrase", "MEASURED smartdelay -q --log data 'listening on'", "`grep -c`", "MEASURED grep -c 'listening on' data >count", 3),
    (
        "`--log`, a regex",
        "MEASURED smartdelay -q --log data '(listening|bound) .* [0-9]+$'",
        "`grep -cE`",
        "LC_ALL=C MEASURED grep -cE '(listening|bound) .* [0-9]+$' data >count",
        3,
    ),
    ("`--log`, `-F`", "MEASURED smartdelay -q -F --log data 'café (pid 7)'", "`grep -cF`", "MEASURED grep -cF 'café (pid 7)' data >count", 3),
    (
        "`--log`, a Unicode regex",
        r"MEASURED smartdelay -q --log data '(?i)\bCAFÉ\b.*\w+'",
        "`grep -ciE`",
        r"LC_ALL=C.UTF-8 MEASURED grep -ciE '\bCAFÉ\b.*\w+' data >count",
        3,
    ),
]


def shell(script: str) -> float:
    return seconds(["sh", "-c", script.replace("MEASURED", "")])


def https_peaks() -> dict[str, float]:
    """The peak memory with the system's roots loaded. They refuse the server's certificate, after a handshake."""
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost"
    subprocess.run(certify.split(), check=True, stderr=subprocess.DEVNULL)
    with closed_port() as port:
        address = f"127.0.0.1:{port.getsockname()[1]}"
    serve = f"openssl s_server -quiet -www -key key -cert cert -accept {address}"
    with subprocess.Popen(serve.split(), stderr=subprocess.DEVNULL) as server:
        try:
            subprocess.run(["smartdelay", "-q", "--tcp", address], check=True)
            cases = {"one HTTPS check": 1, "20 HTTPS checks at once": 20}
            check = f" --http https://{address}"
            return {name: peak_mib(f"MEASURED smartdelay -q -n 1{check * count}") for name, count in cases.items()}
        finally:
            server.terminate()


def json_body() -> None:
    """The one path whose memory grows with the data."""
    Path("body.json").write_text(json.dumps({"lines": [LINE] * (JSON_BYTES // (len(LINE) + 4)), "status": "UP"}))
    port = free_port()
    url = f"http://127.0.0.1:{port}/body.json"
    serve = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)]
    with subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            check = f"smartdelay -q --for {url} --http-json status=UP"
            subprocess.run(check.split(), check=True)
            row = against(peak_mib(f"MEASURED {check}"), 8), f"{peak_mib('MEASURED jq .status body.json'):.3g}"
        finally:
            server.terminate()
    table("Peak MiB for a JSON body of 16 MB", "`--http-json` | `jq`", [row])


def run() -> None:
    subprocess.run(f"{{ yes '{LINE}' | head -c 1G; echo ' café (pid 7) listening on 80'; }} >data; sync", shell=True, check=True)
    rows = []
    for name, ours, peer, theirs, target in CASES:
        took = in_turns(shell, {"ours": ours, "theirs": theirs}, 5)
        ratio = against(took["ours"] / took["theirs"], target)
        peaks_of_both = against(peak_mib(ours), 8), f"{peak_mib(theirs):.3g}"
        rows.append((name, f"{took['ours']:.2f} s", f"{peer}, {took['theirs']:.2f} s", ratio, *peaks_of_both))
    table("1 GiB", "path | time | peer | ratio | peak MiB | the peer's", rows)

    Path("data").unlink()
    everything = "--output last --expect x --progress '.{9}' -n 2 sh -c 'tr 1 x | tee /dev/stderr' 2>/dev/null"
    hard = {
        "a log that is one line of 1 GiB": "truncate -s 1G line; MEASURED smartdelay -q -n 1 --log line x",
        "input, output and patterns at once": f"seq 9000000 | tr -d '\\n' | MEASURED smartdelay -q {everything}",
        "1,000 attempts": "MEASURED smartdelay -q -n 1000 --max-delay 1ms -f never",
        "20,000 attempts": "MEASURED smartdelay -q -n 20000 --max-delay 1ms -f never",
    }
    peaks = {name: peak_mib(script) for name, script in hard.items()} | https_peaks()
    table("Memory", "input | peak MiB", [(name, against(peak, 10 if name.startswith("20 HTTPS") else 8)) for name, peak in peaks.items()])
    json_body()
