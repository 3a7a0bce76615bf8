"""Spreads a hunt over the workers of a dask.distributed cluster.

A part's result depends on nothing but the part, so when a worker dies, another runs it again.
"""

import concurrent.futures
import functools
import itertools
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from twoflop.cosim.hunt.parts import History, Part, Runner, first_failure
from twoflop.cosim.hunt.setup import Setup
from twoflop.hdl.errors import InputError, ToolError, install_advice
from twoflop.hdl.ir import serial

_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 5
_PATIENCE_SECONDS = 30  # for a cluster that has no worker, and for a silent client


def _distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise ToolError(
            "a cluster needs dask.distributed", advice=install_advice("cluster")
        ) from None
    return distributed


@functools.cache
def _device_thread() -> concurrent.futures.Executor:
    """An OpenGL context belongs to one thread, and a worker runs its tasks on any of several."""
    return concurrent.futures.ThreadPoolExecutor(1)


@functools.lru_cache(maxsize=2)
def _runner(setup: bytes, client_version: str) -> Runner:
    if (own := version("twoflop")) != client_version:
        raise ToolError(f"a worker has twoflop {own}, and this is {client_version}")
    return Runner(serial.loads(setup))


def _usual_lanes(*hunt: Any) -> int:
    return _device_thread().submit(lambda: _runner(*hunt).usual_lanes()).result()


def _run_part(part: Part, variable: str, *hunt: Any) -> list[History]:
    """On a worker. This thread listens to the client while the device's thread works."""
    published, heard = _distributed().Variable(variable), time.monotonic()
    horizon, beat = published.get(timeout=_PATIENCE_SECONDS)
    work = _device_thread().submit(
        lambda: _runner(*hunt).run(part, lambda: horizon, lambda _: None)
    )
    try:
        while concurrent.futures.wait([work], _POLL_SECONDS).not_done:
            horizon, latest = published.get(timeout=_CONNECT_SECONDS)
            if latest != beat:
                beat, heard = latest, time.monotonic()
            elif time.monotonic() - heard > _PATIENCE_SECONDS:
                raise ToolError(f"a worker heard nothing of the hunt for {_PATIENCE_SECONDS} s")
    finally:
        horizon = 0  # or a client that was killed would keep the device busy
    return work.result()


class Cluster:
    def __init__(self, client: Any, address: str, setup: Setup) -> None:
        self._client, self._address = client, address
        # An import's source serves only RTL simulators, and may be impossible to pickle.
        circuit = replace(setup.circuit, marked=None)
        self._hunt = serial.dumps(replace(setup, circuit=circuit)), version("twoflop")

    def _workers(self) -> list[str]:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while not (workers := list(self._client.nthreads())):
            if time.monotonic() > give_up:
                raise ToolError(
                    f"the cluster at {self._address} has had no worker for {_PATIENCE_SECONDS} s",
                    advice=f"Start one for each GPU: dask worker {self._address} --nthreads 1",
                )
            time.sleep(_POLL_SECONDS)
        return workers

    def _finished(self, futures: Sequence[Any], poll: Callable[[], None]) -> Iterator[Any]:
        """Their results, as they come."""
        pending, news = set(futures), threading.Event()
        for future in futures:
            future.add_done_callback(lambda _: news.set())
        while pending:
            news.wait(_POLL_SECONDS)
            news.clear()
            for future in [each for each in pending if each.done()]:
                # Its worker may die with the result, which then is a while in coming again.
                with suppress(TimeoutError):
                    result = future.result(timeout=_CONNECT_SECONDS)
                    pending.remove(future)
                    yield result
            poll()
            if pending:
                self._workers()

    def count(self) -> int:
        return len(self._workers())

    def usual_lanes(self) -> int:
        future = self._client.submit(_usual_lanes, *self._hunt, pure=False)
        [lanes] = self._finished([future], lambda: None)
        return int(lanes)

    def run(
        self, part: Part, horizon: Callable[[], int], progress: Callable[[int], None]
    ) -> list[History]:
        workers, histories = self._workers(), list[History]()
        size = max(32, -(-len(part.lanes) // (32 * len(workers))) * 32)
        variable = _distributed().Variable(f"twoflop-{uuid.uuid4().hex}", client=self._client)
        beats = itertools.count()

        def poll() -> None:
            progress(0)
            variable.set([min(horizon(), first_failure(histories)), next(beats)])

        poll()
        futures = [
            self._client.submit(
                _run_part,
                replace(part, lanes=part.lanes[start : start + size]),
                variable.name,
                *self._hunt,
                workers=[worker],
                allow_other_workers=True,
                pure=False,
            )
            for start, worker in zip(range(0, len(part.lanes), size), workers, strict=False)
        ]
        try:
            for done in self._finished(futures, poll):
                histories += done
                progress(sum(history[-1].ticks for history in done))
        finally:
            variable.delete()
        return histories


@contextmanager
def connect(address: str, setup: Setup) -> Iterator[Cluster]:
    distributed = _distributed()
    if not isinstance(address, str) or not address.strip() or address.startswith("inproc:"):
        raise InputError(
            f"{address!r} is not the address of a cluster of processes",
            advice="Give the scheduler's, as in tcp://HOST:8786",
        )
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"{address!r} is not the address of a cluster: {error}") from None
    except OSError:
        raise ToolError(
            f"no scheduler answers at {address}", advice="Start one: dask scheduler"
        ) from None
    with client:
        try:
            yield Cluster(client, address, setup)
        except (
            distributed.KilledWorker,
            concurrent.futures.CancelledError,
            OSError,
            ImportError,
            RuntimeError,
        ) as error:
            raise ToolError(
                f"the cluster at {address} broke down: {error}",
                advice="The scheduler and every worker need this version of twoflop.",
            ) from None
