"""A fill level, counted on one clock and shown on another."""

from twoflop import Machine, System


def level(width: int = 4) -> System:
    tank = Machine("tank")
    count, code = tank.reg("count", width), tank.output("code", width)
    with tank.when(tank.input("drop") & (count != 2**width - 1)):
        following = (count + 1)[:width]
        count.next, code.next = following, following ^ (following >> 1)

    gauge = Machine("gauge")
    seen, shown = gauge.req("code", width, gray=True), gauge.output("shown", width)
    number = seen
    for shift in range(1, width):
        number = number ^ (seen >> shift)
    shown.next = number
    gauge.check("the level never falls", number >= shown)
    gauge.cover("full", shown == 2**width - 1)

    top = System("level")
    top.connect(top.add(tank, clock=top.clock("pump")), top.add(gauge, clock=top.clock("display")))
    return top
