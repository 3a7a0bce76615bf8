"""A testbench for the FIFO: a driver on each clock, and a scoreboard that sees both.

twoflop sim examples/scoreboard.py --lanes 10000 --clock read=6..384
"""

from fifo import fifo

from twoflop import Testbench


def scoreboard(design: object = fifo) -> Testbench:
    """Every word that goes in comes out, once and in order."""
    bench = Testbench(design)
    dut, source, sink = bench.dut, bench.on("write", "source"), bench.on("read", "sink")

    # The source works in bursts, so that the FIFO is both filled and drained.
    busy = source.reg("busy", init=1)
    with source.when(source.random(4) == 0):
        busy.next = ~busy
    source.drive(dut.in_valid, busy)
    sink.drive(dut.out_ready, sink.random())

    expected = source.memory("expected", len(dut.in_data), 32)
    sent, received = source.reg("sent", 5), sink.reg("received", 5)
    inside = (sent - received)[:5]

    with source.when(dut.in_valid & dut.in_ready):
        expected[sent].next = dut.in_data
        sent.next = sent + 1

    with sink.when(dut.out_valid & dut.out_ready):
        sink.check("no word is made up", inside != 0)
        sink.check("words come out as they went in", dut.out_data == expected[received])
        received.next = received + 1

    patience = sink.reg("patience", 3)
    patience.next = 0
    with sink.when((inside != 0) & ~dut.out_valid):
        patience.next = patience + 1
        sink.check("no word gets stuck", patience < 6)

    source.cover("full", ~dut.in_ready)
    sink.cover("empty again", (inside == 0) & (received != 0))
    return bench
