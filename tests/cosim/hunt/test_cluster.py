"""A hunt on a real cluster of local processes."""

import os
import signal
import socket
import sys
import time

import pytest
from distributed import Client, LocalCluster
from support import quarry

from twoflop import ToolError, hunt
from twoflop.cosim.hunt import cluster as clustering


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as c,
        Client(c, set_as_default=False) as client,
    ):
        yield client


def essence(result):
    sizes = result.lanes, result.cycles, result.live_ticks, result.failed_lanes
    return sizes, result.signature, result.failures, result.coverage, result.shrunk


def test_failures_coverage_and_signature_equal_those_of_one_process(client):
    arguments = {"cycles": 10**6, "lanes": 100, "seed": 4, "kernel": "word"}
    spread = hunt(quarry.lock, cluster=client.scheduler.address, **arguments)
    assert spread.failures and essence(spread) == essence(hunt(quarry.lock, **arguments))


def test_a_hunt_by_time_ends_and_uses_every_worker(client):
    result = hunt(
        quarry.counter(True), cluster=client.scheduler.address, seconds=1, engine="reference"
    )
    assert result.passed and result.lanes >= 2 * 4096


def test_a_worker_that_is_killed_in_mid_run_loses_nothing(client):
    arguments = {"cycles": 3000, "lanes": 256, "engine": "reference"}
    processes, killed = client.run(os.getpid), []

    def kill_a_busy_worker(_):
        busy = client.run(lambda dask_worker: len(dask_worker.active_keys)) if not killed else {}
        for address in [address for address, tasks in busy.items() if tasks][:1]:
            time.sleep(0.2)
            os.kill(processes[address], signal.SIGKILL)
            killed.append(address)

    design = quarry.counter(fixed=True)
    spread = hunt(
        design, cluster=client.scheduler.address, progress=kill_a_busy_worker, **arguments
    )
    assert killed and killed[0] not in client.nthreads()
    assert essence(spread) == essence(hunt(design, **arguments))


def test_a_scheduler_that_does_not_answer_is_a_missing_tool(monkeypatch):
    monkeypatch.setattr(clustering, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(ToolError, match="no scheduler answers"):
            hunt(quarry.lock, cluster=f"tcp://127.0.0.1:{ours.getsockname()[1]}")


def test_without_the_extra_it_says_how_to_install_it(monkeypatch, client):
    address = client.scheduler.address
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ToolError, match=r'pip install "\.\[cluster\]"'):
        hunt(quarry.lock, cluster=address)
