"""A four-phase handshake between two clocks."""

from twoflop.hdl.lang.machine import Machine
from twoflop.hdl.lang.system import System


def sender(width: int = 8) -> Machine:
    """Offers 0, 1, 2 and so on, each until it is taken."""
    tx = Machine("tx")
    ack = tx.req("ack")
    req, word = tx.output("req"), tx.output("word", width)
    with tx.state("offer"):
        req.next = 1
        with tx.when(ack):
            req.next = 0
            tx.goto("release")
    with tx.state("release"), tx.when(~ack):
        word.next = word + 1
        tx.goto("offer")
    return tx


def receiver(width: int = 8) -> Machine:
    """Takes each word that is offered, and checks that they count up."""
    rx = Machine("rx")
    offered = rx.req("req")
    incoming = rx.data("word", width, granted_by=offered)
    taken, last = rx.output("ack"), rx.output("last", width, init=-1)
    with rx.state("idle"), rx.when(offered):
        rx.check("words arrive in order", incoming == (last + 1)[:width])
        last.next, taken.next = incoming, 1
        rx.goto("wait")
    with rx.state("wait"), rx.when(~offered):
        taken.next = 0
        rx.goto("idle")
    return rx


def handshake(width: int = 8) -> System:
    """Counted words cross from one clock to another, with a four-phase handshake."""
    link = System("handshake")
    tx = link.add(sender(width), clock=link.clock("fast", mhz=48))
    rx = link.add(receiver(width), clock=link.clock("slow", mhz=11.0592))
    link.connect(tx, rx)
    return link
