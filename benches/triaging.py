"""What --triage costs: on much output beside --expect, on a success, and on a failure."""

import subprocess

from harness import against, in_turns, ms, peak_mib, seconds, table
from volume import LINE, shell

OUTPUTS = {
    "log lines": f"yes '{LINE}'",
    "colour and progress bars": r"""yes "$(printf '\033[32m 42%% [====>    ]\033[0m 12.3 MB/s\r')" | tr -d '\n'""",
    "one line": "cat /dev/zero",
    "random bytes": "cat /dev/urandom",
}


def run() -> None:
    rows = []
    for name, source in OUTPUTS.items():
        subprocess.run(f"{{ {source} | head -c 1G; echo; echo done; }} >data; sync", shell=True, check=True)
        # The command fails, so that the rules are compiled and run. --expect has to search to the end.
        line = "MEASURED smartdelay -q -n 1 %s -c 'cat data; exit 1' >/dev/null; [ $? = 1 ]"
        scripts = {"triage": line % "--triage", "expect": line % "--expect '^done$'"}
        took = in_turns(shell, scripts, 5)
        ratio = against(took["triage"] / took["expect"], 2)
        peak = peak_mib(scripts["triage"])
        rows.append((name, f"{took['triage']:.2f} s", f"{took['expect']:.2f} s", ratio, f"{peak:.1f}"))
    table("`--triage` on 1 GiB", "output | `--triage` | `--expect` | ratio | peak MiB", rows)

    options = {"no option": "", "`--expect`": "--expect done", "`--triage`": "--triage"}
    succeeding = {name: ["smartdelay", "-q", *words.split(), "echo", "done"] for name, words in options.items()}
    line = "! smartdelay -q -n 1 %s -c 'echo HTTP 404; exit 1'"
    failing = {name: ["sh", "-c", line % words] for name, words in options.items()}
    success, failure = in_turns(seconds, succeeding, 300), in_turns(seconds, failing, 100)
    table(
        "`--triage` on one line",
        "with | a success | a failure",
        [(name, ms(success[name]), ms(failure[name])) for name in options],
    )
