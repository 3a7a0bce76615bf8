"""A FIFO between two unrelated clocks: a memory, and two pointers that cross in Gray code.

twoflop check examples/fifo.py
"""

from twoflop import Machine, System, Value


def gray(count: Value) -> Value:
    return count ^ count >> 1


def pointer(m: Machine, name: str, bits: int, step: Value) -> tuple[Value, Value]:
    """A counter, shown in Gray code at an output. Returns its value now and after this tick."""
    count = m.reg("count", bits)
    following = (count + step)[:bits]
    count.next = following
    m.output(name, bits).next = gray(following)
    return count, following


def fifo(width: int = 8, address_bits: int = 2) -> System:
    """A word goes in when `in_valid` and `in_ready` are both 1, and comes out likewise."""
    bits = address_bits + 1  # the extra bit tells full from empty

    w = Machine("writer")
    in_valid, in_data = w.input("in_valid"), w.input("in_data", width)
    in_ready = w.output("in_ready", init=1)
    words = w.memory("words", width, 1 << address_bits)
    head, next_head = pointer(w, "head", bits, step=in_valid & in_ready)
    with w.when(in_valid & in_ready):
        words[head[:-1]].next = in_data
    one_lap_on = (next_head + len(words))[:bits]
    in_ready.next = gray(one_lap_on) != w.req("tail", bits, gray=True)

    r = Machine("reader")
    out_ready = r.input("out_ready")
    out_valid, out_data = r.output("out_valid"), r.output("out_data", width)
    _, next_tail = pointer(r, "tail", bits, step=out_valid & out_ready)
    out_valid.next = gray(next_tail) != r.req("head", bits, gray=True)
    out_data.next = words[next_tail[:-1]]

    system = System("fifo")
    writer = system.add(w, clock=system.clock("write", mhz=48))
    reader = system.add(r, clock=system.clock("read", mhz=44.1))
    system.connect(writer, reader)
    return system
