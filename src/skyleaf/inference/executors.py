"""Running one tile task over many tiles: on threads, or on a Dask cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol

from skyleaf.errors import SkyleafError, needs_extra
from skyleaf.inference.compute import Compute
from skyleaf.inference.model import Model
from skyleaf.inference.runtime import Network, default_streams
from skyleaf.inference.tiling import Tile

if TYPE_CHECKING:
    from skyleaf.sources.scene import Scene

_QUEUED_PER_THREAD = 4
_WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": 1, "OPENCV_FOR_THREADS_NUM": 1}


class Task(Protocol):
    """Work on one tile, which depends on no other tile. It is pickled for a cluster's workers."""

    @property
    def model(self) -> Model: ...

    @property
    def scenes(self) -> list["Scene"]: ...

    @property
    def settings(self) -> object:
        """All else that the result depends on, as a value with a stable `repr`."""

    def __call__(self, tile: Tile, network: Network) -> bytes: ...


@contextmanager
def execute(task: Task, tiles: list[Tile], compute: Compute) -> Iterator[Iterator[bytes]]:
    """Start work, and yield the tiles' results in their order. Only a few wait in memory at a time."""
    executor = _on_cluster if (compute.cluster or compute.workers) and tiles else _on_threads
    with executor(task, compute) as (submit, threads):
        waiting = iter(tiles)
        running = deque(map(submit, islice(waiting, _QUEUED_PER_THREAD * threads)))
        yield _in_order(running, map(submit, waiting))


def warm_up(model: Model, compute: Compute) -> None:
    """Start to compile the network for this computer's threads. A fault shows again when it is used."""
    if not (compute.cluster or compute.workers):
        ThreadPoolExecutor(1).submit(model.network, compute.device, default_streams())


def _in_order(running: deque[Any], more: Iterable[Any]) -> Iterator[bytes]:
    while running:
        result = running.popleft().result()
        running.extend(islice(more, 1))
        yield result


@contextmanager
def _on_threads(task: Task, compute: Compute) -> Iterator[tuple[Callable[[Tile], Any], int]]:
    """Each thread reads, runs the network and decodes; the libraries release the GIL, so these overlap."""
    streams = default_streams()
    pool = ThreadPoolExecutor(streams)

    def network(image: Any) -> Any:
        return task.model.network(compute.device, streams)(image)

    try:
        yield lambda tile: pool.submit(task, tile, network), streams
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _on_cluster(task: Task, compute: Compute) -> Iterator[tuple[Callable[[Tile], Any], int]]:
    with needs_extra("cluster"):
        import dask
        import distributed

    with ExitStack() as stack:
        # Dask would have workers hand every freed tile back to the system, and fetch it again page by page.
        stack.enter_context(dask.config.set({"distributed.nanny.pre-spawn-environ": _WORKER_ENVIRONMENT}))
        scheduler = compute.cluster or stack.enter_context(
            distributed.LocalCluster(
                n_workers=compute.workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(distributed.Client(scheduler, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise SkyleafError(f"{compute.cluster}: no Dask scheduler answers; check the address.") from error
        # As a task's result, the model is sent to each worker once, and made again if its holders die.
        shared = client.submit(_Shared, task, compute.device, pure=False)
        threads = max(8, sum(client.nthreads().values()))
        yield lambda tile: client.submit(_Shared.run, shared, tile, pure=False), threads


class _Shared:
    """A task on a worker, with a network for each of the worker's threads."""

    def __init__(self, task: Task, device: str) -> None:
        self.task, self.device = task, device

    def run(self, tile: Tile) -> bytes:
        from distributed import get_worker

        threads = get_worker().state.nthreads
        return self.task(tile, self.task.model.network(self.device, threads, threads))
