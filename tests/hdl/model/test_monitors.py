"""Checks, assumptions and covers, and what a result makes of them."""

from twoflop import Machine, Simulator, simulate
from twoflop.hdl.ir.trace import Stimulus

NEVER = 255


def timed():
    """Each monitor goes off on the tick that an input names."""
    m = Machine("m")
    tick = m.reg("tick", 8)
    tick.next = tick + 1
    m.check("first", tick != m.input("first", 8))
    m.check("second", tick != m.input("second", 8))
    m.assume("fair", tick != m.input("unfair", 8))
    with m.when(tick == m.input("goal", 8)):
        m.cover("goal")
    return m


def result_of(engine, lanes, **inputs):
    with Simulator(timed, lanes=lanes, first_lane=10, **engine) as sim:
        sim.step(20, **dict.fromkeys(("first", "second", "unfair", "goal"), NEVER) | inputs)
        return sim.result()


def test_a_lane_reports_its_first_failure(engine):
    result = result_of(engine, 4, first=[7, NEVER, 5, 19], second=[3, NEVER, 5, NEVER])
    found = [(each.tick, each.lane, each.name) for each in result.failures]
    assert found == [(3, 10, "second"), (5, 12, "first"), (19, 13, "first")]
    assert not result.passed and result.live_ticks == 80
    lines = result.report().splitlines()
    assert lines[2] == "failed: second, on lane 10 at tick 3"
    assert lines[3].endswith('m.check("second", tick != m.input("second", 8))')
    assert lines[-2:] == ["3 of 4 lanes failed", "never covered: goal"]


def test_a_broken_assumption_drops_its_lane_from_that_tick_on(engine):
    result = result_of(engine, 4, unfair=[15, 15, NEVER, NEVER], first=[15, 16, 99, 99], goal=4)
    assert result.passed and not result.uncovered
    assert (result.dropped_lanes, result.live_ticks) == (2, 70)
    assert result_of(engine, 4, unfair=15, goal=15).uncovered == ("goal",)
    assert result_of(engine, 4, unfair=15, first=14).failed_lanes == 4


def test_a_run_that_drops_most_of_its_ticks_fails(engine):
    assert result_of(engine, 4, unfair=10).passed
    result = result_of(engine, 4, unfair=9)
    assert not result.passed and not result.failures
    assert "failed: assumptions dropped 4 lanes, 55% of all ticks" in result.report()


def test_checks_are_off_during_their_clocks_reset(engine):
    m = Machine("m")
    m.check("never", 0)
    with Simulator(m, **engine) as sim:
        list(sim.record(Stimulus(ticks=3, inputs={"rst": [1, 1, 0]})))
        assert [failure.tick for failure in sim.result().failures] == [2]


def test_all_failed_lanes_are_counted_and_the_earliest_hundred_kept(engine):
    hold = {"first": [*[9] * 249, 2], "second": NEVER, "unfair": NEVER}
    result = simulate(timed, cycles=10, lanes=250, hold=hold, **engine)
    assert result.failed_lanes == 250
    assert [failure.lane for failure in result.failures] == [249, *range(99)]
