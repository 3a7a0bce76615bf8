"""`within`: bounded liveness."""

import numpy as np
import pytest
from support.runs import whole_trace

from twoflop import InputError, Machine, Simulator, Stimulus, Testbench, simulate
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.lib.handshake import handshake
from twoflop.hdl.passes.hardware import hardware

REFERENCE = {"engine": "reference"}


def waiter(ticks, kind="check"):
    m = Machine("waiter")
    request, answer = m.input("request"), m.input("answer")
    m.output("waited").next = request  # takes the name that the counter would have
    with m.when(request):
        getattr(m, kind)("answered", answer, within=ticks)
    return m


@pytest.mark.parametrize("ticks", [0, 1, 3, 4])
def test_it_fails_on_the_tick_at_which_an_answer_is_overdue(ticks):
    draw = np.random.default_rng(ticks)
    request, answer = draw.random((2, 30, 64)) < [[[0.15]], [[0.5]]]
    due = {}
    for lane in range(64):
        starts = np.flatnonzero(request[: 30 - ticks, lane])
        if late := [t + ticks for t in starts if not answer[t : t + ticks + 1, lane].any()]:
            due[lane] = late[0]
    inputs = {"request": request.astype(int), "answer": answer.astype(int)}
    with Simulator(waiter(ticks), lanes=64, **REFERENCE) as sim:
        whole_trace(sim, Stimulus(ticks=30, inputs=inputs))
        assert {each.lane: each.tick for each in sim.result().failures} == due
    assert 0 < len(due) < 64


def test_the_counter_is_not_hardware():
    assert [each.name for each in hardware(to_circuit(waiter(9))).registers] == ["waited"]


def test_a_late_assumption_drops_the_lane():
    result = simulate(waiter(2, "assume"), cycles=9, lanes=1, hold={"request": 1, "answer": 0})
    assert (result.dropped_lanes, result.failures) == (1, ())


def test_a_reset_ends_the_wait():
    with Simulator(waiter(3), **REFERENCE) as sim:
        sim.step(2, request=1)
        sim.step(request=0, rst=1)
        sim.step(9, rst=0)
        assert sim.result().passed


def test_a_machine_that_never_wakes_is_caught():
    m = waiter(5)
    m.sleep()
    with Simulator(m, **REFERENCE) as sim:
        sim.step(9, request=1)
        assert [each.tick for each in sim.result().failures] == [5]


def test_a_testbench_counts_ticks_of_its_own_clock():

    bench = Testbench(handshake, clock="slow")
    bench.check("never", bench.dut.last == 77, within=2)
    with Simulator(bench, **REFERENCE) as sim:
        for _ in range(4):
            sim.step(3, edges=["fast"])
            sim.step(edges=["slow"])
        assert [each.tick for each in sim.result().failures] == [11]


@pytest.mark.parametrize("ticks", [-1, 2.5, 1 << 60, Machine("m").input("a")])
def test_a_deadline_is_a_number_of_ticks(ticks):
    with pytest.raises(InputError, match=r"test_deadlines\.py"):
        waiter(ticks)
