"""Running tasks on a dask.distributed cluster. Only `tasks.py` imports this, since dask is an extra."""

import warnings
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue

from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError

from cuewise.generative.errors import CuewiseWarning, InputError, argument

PATIENCE = 10  # seconds


def run[T](address: str, jobs: dict[int, Callable[[], T]], pack: Callable) -> Iterator[tuple[int, T]]:
    """Each job's number and result, as they finish. The scheduler gives a dead worker's tasks to another."""
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{argument('scheduler', address)}: no dask scheduler answers there ({error}). "
            "Start one with `dask scheduler`, and give its address, such as tcp://127.0.0.1:8786"
        ) from None
    with client:
        numbers = {client.submit(pack(job), pure=False): number for number, job in jobs.items()}
        try:
            for future in _as_completed(list(numbers), client, address):
                yield numbers[future], future.result()
        except (KilledWorker, FutureCancelledError) as error:
            raise ConnectionError(f"the cluster at {address} could not finish the work: {error}") from None


def _as_completed(futures: list[Future], client: Client, address: str) -> Iterator[Future]:
    """Each future as it ends. Whenever the scheduler is left without workers, the user is told."""
    ended: SimpleQueue[Future] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    left = len(futures)
    had_workers = True
    while left:
        try:
            yield ended.get(timeout=PATIENCE)
            left -= 1
            had_workers = True
        except Empty:
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                waiting = f"the scheduler has no workers; {left} task(s) wait for one (`dask worker {address}`)"
                warnings.warn(waiting, CuewiseWarning, stacklevel=2)
            had_workers = has_workers
