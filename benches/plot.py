#!/usr/bin/env python3
"""Draws docs/schedules.svg from the output of --plan. Run `cargo build --release` first."""

import json
import subprocess

from harness import RELEASE, ROOT

DELAYS = 12
CURVES = {
    "exponential": ("#d55e00", "-s exponential"),
    "fibonacci": ("#0072b2", "-s fibonacci"),
    "adaptive, with progress at 6 to 9": ("#009e73", "--plan=0,0,0,0,0,1,1,1,1,0,0,0"),
    "linear": ("#cc79a7", "-s linear"),
    "fixed": ("#666666", "-s fixed"),
}


def planned(options: str) -> list[float]:
    argv = [str(RELEASE / "smartdelay"), "--plan", "--report", "-", "-n", str(DELAYS + 1), *options.split()]
    return list(json.loads(subprocess.run(argv, check=True, capture_output=True).stdout)["delays_ms"])


def x(attempt: int) -> int:
    return 10 + 50 * attempt


def y(millis: float) -> float:
    return round(280 - millis / 20, 1)


def text(left: float, top: float, words: object, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def main() -> None:
    parts = ['<rect width="640" height="330" fill="white"/>', text(335, 320, "delay after attempt, with the defaults of a retry and before jitter")]
    parts += [text(x(attempt), 298, attempt) for attempt in range(1, DELAYS + 1)]
    for seconds in range(6):
        parts += [f'<path d="M50 {y(seconds * 1000)}H620" stroke="#ddd"/>', text(42, y(seconds * 1000) + 4, f"{seconds} s", "end")]
    for row, (name, (colour, options)) in enumerate(CURVES.items()):
        points = " ".join(f"{x(attempt)},{y(delay)}" for attempt, delay in enumerate(planned(options), 1))
        parts += [f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>', text(60, 48 + 16 * row, name, "start", colour)]
    head = '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="330" font-family="sans-serif" font-size="13">'
    (ROOT / "docs/schedules.svg").write_text("\n".join([head, *parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
