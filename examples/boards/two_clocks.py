"""Counts a button's presses on one clock, and shows the count on LEDs on another.

twoflop build examples/boards/two_clocks.py --board tangnano9k \\
    --pin button=button0 --pin leds=led0..3
"""

from twoflop import Machine, System


def counter(steady_ticks: int) -> Machine:
    """A press counts once the button has stopped bouncing. The count goes out as a Gray code."""
    m = Machine("counter")
    button, code = m.req("button"), m.output("code", 4)
    pressed, count = m.reg("pressed"), m.reg("count", 4)
    changed_for = m.reg("changed_for", range(steady_ticks + 1))

    changed_for.next = 0
    with m.when(button != pressed):
        changed_for.next = changed_for + 1
        with m.when(changed_for == steady_ticks):
            pressed.next, count.next, changed_for.next = button, count + button, 0
    code.next = count ^ (count >> 1)
    return m


def display() -> Machine:
    m = Machine("display")
    code = m.req("code", 4, gray=True)
    m.output("leds", 4).next = code ^ (code >> 1) ^ (code >> 2) ^ (code >> 3)
    return m


def two_clocks(steady_ticks: int = 100_000) -> System:
    system = System("two_clocks")
    slow = system.add(counter(steady_ticks), clock=system.clock("slow", mhz=12))
    fast = system.add(display(), clock=system.clock("fast", mhz=30))
    system.connect(slow, fast)
    return system
