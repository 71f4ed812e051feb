"""Real worker processes in one torch.distributed group on loopback, kept for many tests."""

import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from multiprocessing import get_context

import torch
import torch.distributed as dist

from tests.commands import PATIENCE


@contextmanager
def workers(count, folder):
    """Yields a function that has each worker make one call, and lists what they return."""
    context = get_context("forkserver")
    context.set_forkserver_preload(["recsys_core.training"])
    with ExitStack() as stack:
        pools = [
            stack.enter_context(ProcessPoolExecutor(1, context, _join, (folder, rank, count)))
            for rank in range(count)
        ]

        def call(function, *arguments):
            futures = [pool.submit(function, *arguments) for pool in pools]
            return [future.result() for future in futures]

        yield call


def _join(folder, rank, count):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    store, patience = dist.FileStore(str(folder / "store"), count), timedelta(seconds=PATIENCE)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=count, timeout=patience)
