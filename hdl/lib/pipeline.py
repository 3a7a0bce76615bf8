"""Three stages on three clocks, joined by two-phase handshakes."""

from twoflop.hdl.lang.machine import Machine
from twoflop.hdl.lang.system import System


def _source(width: int) -> Machine:
    m = Machine("source")
    go, ack = m.input("go"), m.req("out_ack")
    req, number = m.output("out_req"), m.output("out_word", width)
    with m.when(go & (req == ack)):
        number.next = number + 1
        req.next = ~req
    return m


def _square(width: int) -> Machine:
    m = Machine("square")
    offered, taken = m.req("in_req"), m.output("in_ack")
    number = m.data("in_word", width, granted_by=offered != taken)
    ack, req, square = m.req("out_ack"), m.output("out_req"), m.output("out_word", 2 * width)
    with m.when((offered != taken) & (req == ack)):
        square.next = number * number
        taken.next = offered
        req.next = ~req
    return m


def _sink(width: int) -> Machine:
    m = Machine("sink")
    ready, offered, taken = m.input("ready"), m.req("in_req"), m.output("in_ack")
    square = m.data("in_word", 2 * width, granted_by=offered != taken)
    count, total = m.output("count", width), m.output("total", 32)
    with m.when(ready & (offered != taken)):
        number = (count + 1)[:width]
        m.check("squares arrive in order", square == number * number)
        count.next, total.next = number, total + square
        taken.next = offered
    return m


def pipeline(width: int = 8) -> System:
    """Three clocks: one counts, the next squares, and the last adds the squares up."""
    system = System("pipeline")
    source = system.add(_source(width), clock=system.clock("first", mhz=100))
    square = system.add(_square(width), clock=system.clock("second", mhz=33.333))
    sink = system.add(_sink(width), clock=system.clock("third", mhz=74.25))
    system.connect(source["out"], square["in"])
    system.connect(square["out"], sink["in"])
    return system
