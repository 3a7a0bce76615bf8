"""Background tasks, timeouts, and the mistakes that must not pass in silence."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.coroutines import counter, running

from twoflop import InputError, run_test
from twoflop.testing import SimulationTimeout


@pytest.fixture(autouse=True)
def waveforms_go_to_the_tests_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def test_tasks_give_their_results_and_exceptions_to_all_that_await_them():
    async def after(sim, ticks):
        await sim.tick().repeat(ticks)
        return 10 // (ticks - 2)

    async def doubled(task):
        return 2 * await task

    async def test(sim):
        slow, broken = sim.start(after(sim, 7)), sim.start(after(sim, 2))
        twice, trigger = sim.start(doubled(slow)), sim.start(sim.tick().sample("count").repeat(3))
        with pytest.raises(ZeroDivisionError):
            await broken
        assert not slow.done()
        return await slow, await twice, await slow, trigger.result(), sim.time

    assert run_test(counter, test) == (2, 4, 2, (0,), 6.5e-6)


def test_an_exception_in_a_task_fails_the_test_at_once():
    seen = []

    async def monitor(sim):
        await sim.tick().until(sim.dut.count == 4)
        raise KeyError("four")

    async def test(sim):
        sim.start(monitor(sim))
        sim.set("enable", 1)
        try:
            await sim.delay(1)
        except KeyError:
            seen.append("caught")
        finally:
            seen.append(sim.get("count"))

    with pytest.raises(KeyError, match=r"(?s)in the task 'monitor', at 4.5 us.*sim.start"):
        run_test(counter, test)
    assert seen == [5]


def test_a_task_sees_the_last_tick_of_the_test():
    async def monitor(sim):
        async for _ in sim.tick():
            assert sim.get("count") < 3, "too many"

    async def test(sim):
        sim.start(monitor(sim))
        sim.set("enable", 1)
        await sim.tick().repeat(3)

    with pytest.raises(AssertionError, match="too many"):
        run_test(counter, test)


def test_tasks_are_cancelled_on_request_and_at_the_end():
    closed = []

    async def driver(sim, name):
        try:
            sim.set("enable", 1)
            await sim.delay(1)
        finally:
            sim.set("enable", 0)
            closed.append(name)

    @running(counter)
    async def _(sim):
        first = sim.start(driver(sim, "first"))
        await sim.tick().repeat(3)
        first.cancel()
        assert first.done() and closed == ["first"]
        await sim.tick().repeat(3)
        assert sim.get("count") == 3
        with pytest.raises(InputError, match="was cancelled"):
            await first
        sim.start(driver(sim, "never")).cancel()
        sim.start(driver(sim, "second"))
        sim.start(driver(sim, "third"))

    assert closed == ["first", "third", "second"]


@pytest.mark.parametrize(
    ("limit", "moment", "name"),
    [
        ({"timeout": 20e-6}, "at 20 us, after 20 ticks", "timeout"),
        ({"max_ticks": 3000}, "after 3,000 ticks", "max_ticks"),
        ({}, "after 1,000,000 ticks", "max_ticks"),
    ],
)
def test_a_timeout_says_where_each_task_waits(limit, moment, name):
    async def read(sim):
        await sim.changed("count")

    async def test(sim):
        task = sim.start(read(sim))
        with pytest.raises(SimulationTimeout):  # and yet it fails
            await task

    with pytest.raises(SimulationTimeout) as failure:
        run_test(counter, test, **limit)
    assert re.fullmatch(
        rf"the test timed out, .*{moment}\n"
        r"  the test waits for the task 'read'\n    test_tasks.py:\d+   await task\n"
        r"  the task 'read' waits for a change of 'count'\n    test_tasks.py:\d+   await sim.*\n"
        rf"  If it needs longer, raise `{name}`.",
        str(failure.value),
    )


def test_a_test_may_use_all_of_its_limits():
    run_test(counter, lambda sim: sim.tick().repeat(50), max_ticks=50)
    run_test(counter, lambda sim: sim.delay(7e-6), timeout=7e-6)


async def no_clock(sim):
    sim.set("sync", 0)
    await sim.tick()


async def no_time(sim):
    while True:
        await sim.delay(0)


@pytest.mark.parametrize(("test", "text"), [(no_clock, "no clock runs"), (no_time, "woken each")])
def test_a_test_in_which_time_cannot_pass_ends(test, text, monkeypatch):
    monkeypatch.setattr("twoflop.cosim.testing.scheduler._MOST_TURNS", 100)
    with pytest.raises(SimulationTimeout, match=text):
        run_test(counter, test)


async def pulse(sim):
    await sim.tick()


async def drops_a_tick(sim):
    sim.tick()


async def drops_a_wait_and_asserts(sim):
    sim.tick().until("enable")
    assert sim.get("count") == 1


async def drops_a_delay(sim):
    sim.delay(1e-6)
    await sim.tick()


async def drops_a_coroutine(sim):
    pulse(sim)


async def compares_a_coroutine(sim):
    assert pulse(sim) != 3


async def asserts_a_trigger(sim):
    assert sim.changed("count")


async def sleeps(sim):
    await asyncio.sleep(0)


async def waits_for_a_python_value(sim):
    await sim.tick().until(sim.get("count") == 3)


async def starts_a_function(sim):
    sim.start(pulse)


async def counts_ticks_in_the_call(sim):
    await sim.tick(5)


async def awaits_while_it_is_closed(sim):
    async def driver():
        try:
            await sim.delay(1)
        finally:
            await sim.tick()

    sim.start(driver())
    await sim.tick()


async def returns_a_tick(sim):
    return sim.tick()


async def compares_a_trigger(sim):
    assert sim.tick().sample("count") != (True, False, 0)


async def watches_a_number(sim):
    await sim.changed(sim.get("count"))


async def starts_a_coroutine_twice(sim):
    sim.start(coroutine := pulse(sim))
    sim.start(coroutine)


def is_a_generator(sim):
    yield sim


@pytest.mark.parametrize(
    ("test", "text"),
    [
        (drops_a_tick, r"never awaited.*\n  test_tasks.py:\d+   sim.tick\(\)\n"),
        (drops_a_wait_and_asserts, r"never awaited.*\n.*until"),
        (drops_a_delay, r"never awaited.*\n.*delay"),
        (drops_a_coroutine, r"the coroutine 'pulse' was never awaited\n.*   pulse\(sim\)"),
        (compares_a_coroutine, r"'pulse' was never awaited"),
        (asserts_a_trigger, "neither true nor false"),
        (sleeps, "cannot await something of asyncio's"),
        (waits_for_a_python_value, "Python's False, which can never change"),
        (starts_a_function, "is not a coroutine"),
        (counts_ticks_in_the_call, r"5 is not a clock(?s:.*)repeat"),
        (awaits_while_it_is_closed, "awaits as it is closed: the task 'driver'"),
        (returns_a_tick, "returns something that it never awaited"),
        (compares_a_trigger, "a trigger has no values"),
        (watches_a_number, "Python's 0, which can never change"),
        (lambda sim: sim.tick().until(sim.get("count") + 1), "Python's 1, which"),
        (starts_a_coroutine_twice, "runs only once"),
        (lambda sim: sim.delay(seconds=1e300), "a delay is a number of seconds"),
        (is_a_generator, "not a coroutine function"),
    ],
)
def test_a_mistake_is_named(test, text):
    with pytest.raises(InputError, match=text):
        run_test(counter, test)


def test_a_failure_is_not_lost_with_the_task_that_awaited_it():
    async def test(sim):
        async def checker():
            await sim.tick()
            raise AssertionError("the checker has failed")

        async def cancels():
            await sim.tick()
            waiting.cancel()

        failing = sim.start(checker())
        sim.start(cancels())
        waiting = sim.start(failing)
        await sim.tick(clock="sync").repeat(3)

    with pytest.raises(AssertionError, match="the checker has failed"):
        run_test(counter, test)


def test_asyncios_sleep_gets_advice_whether_or_not_its_loop_runs():
    def sleeping():
        run_test(counter, lambda sim: asyncio.sleep(1), engine="reference")

    async def in_a_loop():
        sleeping()

    # In this thread, the browser of another test may have left a loop running.
    with ThreadPoolExecutor(1) as thread:
        with pytest.raises(RuntimeError, match=r"use `sim\.delay`"):
            thread.submit(sleeping).result()
        with pytest.raises(InputError, match=r"use `sim\.delay`"):
            thread.submit(asyncio.run, in_a_loop()).result()


def test_a_trigger_may_be_kept_unused_or_awaited_again():
    async def test(sim):
        _unused, edge = sim.tick(), sim.tick()
        await edge
        await edge
        return sim

    sim = run_test(counter, test)
    assert sim.time == 1.5e-6
    for use in (lambda: sim.get("count"), lambda: sim.set("enable", 1), sim.tick):
        with pytest.raises(InputError, match="the test has ended"):
            use()


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"timeout": 0}, "positive number"),
        ({"max_ticks": 1.5}, "`max_ticks` must be a whole number"),
        ({"lanes": 0}, "lanes must be"),
        ({"lanes": 10**6, "engine": "reference"}, "do not fit at once"),
        ({"aperture": 0.25}, "no metastability"),
        ({"bias": {"enable": 0.1}}, "no `bias`"),
        ({"clocks": {"sync": (1, 2)}}, "one frequency"),
        ({"timout": 1}, "no option 'timout'"),
        ({"engine": "tpu"}, "no engine 'tpu'"),
        ({"vcd": "/nowhere/x.vcd"}, "cannot write"),
    ],
)
def test_a_wrong_argument_is_refused(arguments, text):
    with pytest.raises(InputError, match=text):
        run_test(counter, pulse, **arguments)
