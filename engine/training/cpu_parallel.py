"""Data parallelism over CPU threads.

torch's intra-op threads spin-wait hundreds of times per step, so two runs on two cores slow each
other twentyfold, and the thread count changes how sums round. Here each thread runs a fixed shard
of the batch through the whole network, and the threads synchronize twice per step.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import torch


class ShardExecutor:
    def __init__(self, thread_count: int) -> None:
        """`thread_count` includes the calling thread."""
        _configure_thread()
        self._thread_count = thread_count
        self._pool = None
        if thread_count > 1:
            self._pool = ThreadPoolExecutor(thread_count - 1, initializer=_configure_thread)

    def run[T](self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run `jobs` in parallel, and return their results in order."""
        if self._pool is None:
            return [job() for job in jobs]
        futures = {
            index: self._pool.submit(job)
            for index, job in enumerate(jobs)
            if index % self._thread_count != 0
        }
        try:
            results = {index: job() for index, job in enumerate(jobs) if index not in futures}
        finally:
            wait(futures.values())
        results |= {index: future.result() for index, future in futures.items()}
        return [results[index] for index in range(len(jobs))]


@contextmanager
def preserve_torch_state() -> Iterator[None]:
    """On exit, undo what training sets process-wide: thread count, denormal flushing, CPU RNG."""
    thread_count = torch.get_num_threads()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(thread_count)
        torch.set_flush_denormal(False)


def _configure_thread() -> None:
    torch.set_num_threads(1)
    # Weight decay takes unused n-gram embeddings to denormal values, on which arithmetic is slow.
    torch.set_flush_denormal(True)
