"""How soon a waiter notices, and what it costs while there is nothing to notice."""

import os
import random
import shutil
import time
from pathlib import Path
from statistics import median

from harness import against, closed_port, finish, in_turns, ms, start, table

FILE_WAITERS = {
    "smartdelay": "smartdelay --file spot/ready",
    "inotifywait": "inotifywait -e create spot",
    "wait-on": "wait-on spot/ready",
}
PORT_WAITERS = {
    "smartdelay": "smartdelay --tcp 127.0.0.1:PORT",
    "wait-for-it": "wait-for-it 127.0.0.1:PORT",
    "wait-on": "wait-on tcp:127.0.0.1:PORT",
}
IDLE_SECONDS = 10


def wait(command: str, idle: float) -> tuple[float, float]:
    """Makes the file and opens the port after `idle`. Gives the lag until the waiter's exit, and its CPU."""
    shutil.rmtree("spot", ignore_errors=True)
    os.mkdir("spot")
    with closed_port() as port:
        pid = start(command.replace("PORT", str(port.getsockname()[1])).split())
        time.sleep(idle)
        ready = time.perf_counter()
        port.listen() if "PORT" in command else Path("spot/ready").touch()
        cpu = finish(pid)
        return time.perf_counter() - ready, cpu


def compare(title: str, waiters: dict[str, str], fastest: str, lag_target: float, cpu_target: float) -> None:
    # Long enough for Node.js to start, and at any phase of a waiter's polling.
    lag = in_turns(lambda command: wait(command, random.uniform(1, 2))[0], waiters, 21)
    cpu = in_turns(lambda command: wait(command, IDLE_SECONDS)[1], waiters, 3)
    rows = [(name, ms(lag[name]), ms(cpu[name])) for name in waiters]
    lag_ratio = against(lag["smartdelay"] / lag[fastest], lag_target)
    cpu_ratio = against(cpu["smartdelay"] / cpu["wait-on"], cpu_target)
    rows.append(("ratio", f"{lag_ratio} × {fastest}", f"{cpu_ratio} × wait-on"))
    table(title, f"waiter | lag | CPU over {IDLE_SECONDS} s", rows)


def many_files(count: int) -> float:
    """The CPU for a wait on `count` files that come one a millisecond."""
    names = [f"{count}/{index}" for index in range(count)]
    os.mkdir(str(count))
    pid = start(["smartdelay", *(f"--file={name}" for name in names)])
    time.sleep(0.2)
    for name in names:
        Path(name).touch()
        time.sleep(0.001)
    cpu = finish(pid)
    shutil.rmtree(str(count))
    return cpu


def run() -> None:
    compare("Waiting for a file", FILE_WAITERS, "inotifywait", 1.5, 1 / 50)
    compare("Waiting for a loopback port", PORT_WAITERS, "wait-on", 0.2, 1 / 5)
    few, many = map(median, zip(*((many_files(100), many_files(1000)) for _ in range(7))))
    table("Many checks", "CPU for 100 files | for 1,000 | ratio", [(ms(few), ms(many), against(many / few, 10))])
