#!/usr/bin/env python3
"""Draws the plots in docs/, from --plan and from the tables of docs/benchmarks.md. Run `cargo build --release` first."""

import json
import subprocess
from collections.abc import Callable
from math import log2

from harness import RELEASE, ROOT

ORANGE, BLUE, GREEN, PINK, GREY = "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#666666"
LEFT, RIGHT, BOTTOM, HEIGHT = 50, 620, 280, 250


def text(left: float, top: float, words: object, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{left:.0f}" y="{top:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def line(points: list[tuple[float, float]], colour: str) -> str:
    joined = " ".join(f"{left:.0f},{top:.0f}" for left, top in points)
    return f'<polyline points="{joined}" fill="none" stroke="{colour}" stroke-width="2"/>'


def grid(labels: dict[float, str], y: Callable[[float], float]) -> list[str]:
    parts = []
    for value, label in labels.items():
        parts += [f'<path d="M{LEFT} {y(value):.0f}H{RIGHT}" stroke="#ddd"/>', text(LEFT - 8, y(value) + 4, label, "end")]
    return parts


def legend(colours: dict[str, str], left: float, top: float) -> list[str]:
    return [text(left, top + 16 * row, name.replace("`", ""), "start", colour) for row, (name, colour) in enumerate(colours.items())]


def save(name: str, caption: str, parts: list[str]) -> None:
    head = '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="330" font-family="sans-serif" font-size="13">'
    background = '<rect width="640" height="330" fill="white"/>'
    (ROOT / f"docs/{name}.svg").write_text("\n".join([head, background, text(335, 320, caption), *parts, "</svg>\n"]))


def published(first_heading: str) -> dict[str, dict[str, str]]:
    """The cells, by row and column, of the benchmarks' table whose head begins so."""
    page = (ROOT / "docs/benchmarks.md").read_text()
    lines = page[page.index(f"| {first_heading} |") :].partition("\n\n")[0].splitlines()
    head, _, *rows = ([cell.strip() for cell in row.split("|")[1:-1]] for row in lines)
    return {row[0]: dict(zip(head[1:], row[1:])) for row in rows}


def schedules() -> None:
    delays = 12
    curves = {
        "exponential": (ORANGE, "-s exponential"),
        "fibonacci": (BLUE, "-s fibonacci"),
        "adaptive, with progress at 6 to 9": (GREEN, "--plan=0,0,0,0,0,1,1,1,1,0,0,0"),
        "linear": (PINK, "-s linear"),
        "fixed": (GREY, "-s fixed"),
    }

    def x(attempt: int) -> float:
        return 10 + 50 * attempt

    def y(seconds: float) -> float:
        return BOTTOM - HEIGHT * seconds / 5

    parts = grid({seconds: f"{seconds} s" for seconds in range(6)}, y)
    parts += [text(x(attempt), 298, attempt) for attempt in range(1, delays + 1)]
    for colour, options in curves.values():
        argv = [str(RELEASE / "smartdelay"), "--plan", "--report", "-", "-n", str(delays + 1), *options.split()]
        planned = json.loads(subprocess.run(argv, check=True, capture_output=True).stdout)["delays_ms"]
        parts.append(line([(x(attempt), y(millis / 1000)) for attempt, millis in enumerate(planned, 1)], colour))
    parts += legend({name: colour for name, (colour, _) in curves.items()}, 60, 48)
    save("schedules", "delay after attempt, with the defaults of a retry and before jitter", parts)


def worker() -> None:
    colours = {"`binary`": ORANGE, "`step`": PINK, "`hybrid`": GREY, "`rate`": BLUE}
    bar = 22

    def y(score: float) -> float:
        return BOTTOM - HEIGHT * (log2(score) + 2.3) / 4.6

    parts = grid({0.25: "¼", 0.5: "½", 1: "fixed", 2: "2", 4: "4"}, y)
    for column, (load, cells) in enumerate(published("load").items()):
        middle = LEFT + 57 + 114 * column
        parts.append(text(middle, 298, load))
        for place, (style, colour) in enumerate(colours.items(), -2):
            top, bottom = sorted([y(1), y(float(cells[style].split()[0]))])
            size = f'width="{bar - 2}" height="{bottom - top:.0f}"'
            parts.append(f'<rect x="{middle + bar * place}" y="{top:.0f}" {size} fill="{colour}"/>')
    parts += legend(colours, 560, 58)
    save("worker", "polls × waiting, against a fixed interval: lower is better", parts)


def herd() -> None:
    colours = {"the default": ORANGE, "fixed 1s": PINK, "fixed 3s": GREY, "`--backpressure`": BLUE, "`--share`": GREEN}
    never = 20

    def x(crowd: str) -> float:
        return LEFT + 10 + 0.54 * int(crowd.replace(",", ""))

    def y(seconds: float) -> float:
        return BOTTOM - HEIGHT * seconds / never

    table = published("waiters")
    parts = grid({seconds: f"{seconds} s" for seconds in range(0, never, 5)} | {never: "never"}, y)
    parts += [text(x(crowd), 298, crowd) for crowd in table["the default"]]
    for name, colour in colours.items():
        cells = {crowd: cell for crowd, cell in table[name].items() if cell}
        points = [(x(crowd), y(never if cell == "never" else float(cell.split()[-2]))) for crowd, cell in cells.items()]
        parts.append(line(points, colour))
        parts += [f'<circle cx="{left:.0f}" cy="{top:.0f}" r="3" fill="{colour}"/>' for left, top in points]
    parts += legend(colours, 60, 48)
    save("herd", "when the last waiter is done, by the number of waiters", parts)


if __name__ == "__main__":
    schedules()
    worker()
    herd()
