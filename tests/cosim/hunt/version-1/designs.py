"""The designs of the failure files beside this one, which the release 44a49e4 wrote."""

from twoflop import Machine, System


def gray_port():
    """Fails when two Gray-coded inputs, on two clocks, have each got to a certain code."""
    first, second, top = Machine("first"), Machine("second"), System("gray_port")
    first.output("arrived").next = first.req("far", 4, gray=True, init=3) == 13
    near = second.req("near", 3, gray=True)
    second.check("not both", ~(second.req("arrived") & (near == 6)))
    top.connect(top.add(first, clock=top.clock("a")), top.add(second, clock=top.clock("b")))
    return top


def granted():
    """Fails when the data of two grants in a row are 5 and 9."""
    m = Machine("granted")
    offered = m.req("offered")
    word, last = m.data("word", 4, granted_by=offered), m.output("last", 4)
    with m.when(offered):
        last.next = word
        m.check("no 9 after a 5", (last != 5) | (word != 9))
    return m
