"""The wall time, CPU time and peak resident memory of one job, on Linux."""

import os
import resource
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

Figures = dict[str, float]


def measured(job: Callable[[], Figures]) -> Figures:
    """Run the job in a new process. Its own figures are added, and a `bytes` among them holds."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, job).result()


def _measured(job: Callable[[], Figures]) -> Figures:
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    figures = job()
    wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"wall": wall, "cpu": cpu, "bytes": peak} | figures


def command(arguments: Sequence[str | Path]) -> Figures:
    """The most that a command and its descendants hold together, looked at ten times a second."""
    peak = 0
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, _resident(process.pid))
            time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return {"bytes": max(peak, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)}


def _resident(process: int) -> int:
    with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
        folder = Path(f"/proc/{process}")
        own = int((folder / "statm").read_text().split()[1]) * resource.getpagesize()
        lists = [(task / "children").read_text() for task in (folder / "task").iterdir()]
        return own + sum(_resident(int(child)) for child in " ".join(lists).split())
    return 0
