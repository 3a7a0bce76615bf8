"""An interrupt controller that sleeps while there is nothing to report."""

from twoflop.hdl.lang.machine import Machine
from twoflop.hdl.lang.source import misuse

_MOST_LINES = 256


def interrupts(lines: int = 4) -> Machine:
    """An interrupt controller that sleeps until an enabled line changes.

    It reports the lowest line first: `irq` stays high, with the line in `number`, until `ack`.
    Bit k of `enable` subscribes to `lineK`, from two ticks after it is given.
    """
    if not 1 <= lines <= _MOST_LINES:
        raise misuse(f"the controller has from 1 to {_MOST_LINES} lines, not {lines}")
    m = Machine("interrupts")
    sources = m.subscribe(*(m.req(f"line{index}") for index in range(lines)), init=0)
    enable, ack = m.input("enable", lines), m.input("ack")
    irq, number = m.output("irq"), m.output("number", max((lines - 1).bit_length(), 1))
    m.sleep_output("asleep")

    settings = m.subscribe(enable)
    with m.when(settings.modified):
        sources.subscribed.next, settings.modified.next = enable, 0

    with m.state("idle"):
        for index, modified in enumerate(sources.modified):
            with (m.elsewhen if index else m.when)(modified):
                irq.next, number.next, modified.next = 1, index, 0
                m.goto("reporting")
        with m.otherwise():
            m.sleep()
    with m.state("reporting"), m.when(ack):
        irq.next = 0
        m.goto("idle")
    return m
