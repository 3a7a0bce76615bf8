"""Matches the transfers across a bridge: each request comes out, and each response comes back."""

from collections.abc import Iterator, Mapping

from twoflop.hdl.lang.expressions import Const, Mux
from twoflop.hdl.lang.testbench import Process, Testbench
from twoflop.hdl.lang.value import Cat, Value
from twoflop.hdl.lib.bench.buses.bridges import Bridge
from twoflop.hdl.lib.bench.buses.bus import READ, WRITE, WRITE_DATA, Message, of_kinds
from twoflop.hdl.lib.bench.buses.counters import most_outstanding
from twoflop.hdl.lib.bench.scoreboard import check_equal, must_cover

_SLOW = 8  # a bridge may time out on a slave that holds it up for so many cycles
_EARLIER = "earlier"  # a field of a request: how many of the other kind went before it


def _ahead(first: Value, second: Value) -> Value:
    """By how much one count leads another, which wraps as it does."""
    return (first - second)[: second.width].as_signed()


class _Queue:
    """What one port has shown and the other is to show. Either count can lead, and can skip."""

    def __init__(
        self, name: str, entry: Process, exit_: Process, sent: Message, shown: Message, depth: int
    ) -> None:
        self.sent, self.shown, self._entry, self._name = sent, shown, entry, name
        self._depth = depth
        self.entered = entry.reg(f"{name}_sent", depth.bit_length())
        self.left = exit_.reg(f"{name}_shown", depth.bit_length())
        # What is at a port counts before that port's edge, as the other clock can see it there.
        self.seen = (self.entered + sent.happens)[: self.entered.width]
        self.entered.next, self.left.next = self.seen, self.left + shown.happens
        self.inside = _ahead(self.seen, self.left)

    def recall(self, field: str, value: Value, number: Value | None = None) -> Value:
        """What `value` was for the message with that number, or else for the next to be shown."""
        number, bits = self.left if number is None else number, self.entered.width - 1
        words = self._entry.memory(f"{self._name}_{field}", value.width, self._depth)
        with self._entry.when(self.sent.happens):
            words[self.entered[:bits]].next = value
        return Mux(number == self.entered, value, words[number[:bits]])


def _masked(data: Value, strobes: Value) -> Value:
    lane = -(-data.width // strobes.width)
    return data & Cat(each.replicate(lane) for each in strobes)[: data.width]


def _flag(message: Message, field: str) -> Value:
    return message.fields.get(field, Const(0))


def _any(values: Iterator[Value]) -> Value:
    return Cat(0, *values).any()


class Matching:
    """The checks across one bridge. `left_out` lists what they do not compare."""

    def __init__(self, bench: Testbench, bridge: Bridge) -> None:
        self._bridge, into, out = bridge, bridge.into, bridge.out
        self._front = front = bench.on(into.clock, f"{into.bus.name}_responses")
        self._back = back = bench.on(out.clock, f"{out.bus.name}_requests")
        self._depth = depth = most_outstanding(bench._circuit) + 1
        self.left_out = [
            f"{kind}s, which have no path" for kind in into.responses if kind not in bridge.kinds
        ]
        self.word_addressed = ""  # the port that counts in words, if the other counts in bytes
        if bridge.decodes:
            self.left_out.append("several open requests, as the design decodes their addresses")
        self._requests = {
            kind: _Queue(kind.replace("'s ", "_"), front, back, sent, out.requests[kind], depth)
            for kind, sent in of_kinds(into.requests, bridge.kinds).items()
        }
        self._responses = {
            kind: _Queue(f"{kind}_response", back, front, out.responses[kind], shown, depth)
            for kind, shown in of_kinds(into.responses, bridge.kinds).items()
        }
        for kind, responses in self._responses.items():
            with front.when(into.aborts):
                responses.left.next = self._requests[kind].entered
            with back.when(out.aborts):
                responses.entered.next = self._requests[kind].left
        self._is_on = ~self._lost_track()
        for kind in self._requests:
            self._check_request(kind)
        for kind in self._responses:
            self._check_response(kind)
        self.stuck = self._is_on & _any(each.inside > 0 for each in self._requests.values())
        crosses = _any(each.shown.happens for each in self._requests.values())
        must_cover(back, "a request crosses the bridge", crosses & self._is_on)

    def _lost_track(self) -> Value:
        """That it is no longer certain which requests are to come out. Matching ends there."""
        bridge, into, out = self._bridge, self._bridge.into, self._bridge.out
        requests, responses, back = self._requests, self._responses, self._back
        lost = into.aborts & _any(q.inside > q.shown.happens for q in requests.values())
        for kind, queue in responses.items():  # only posted writes can pile up so
            lost |= _ahead(requests[kind].entered, queue.entered) == -self._depth
            if ("retry" in queue.sent.fields) != ("retry" in queue.shown.fields):
                lost |= _any(m.happens & _flag(m, "retry") for m in (queue.sent, queue.shown))

        # A bridge may refuse requests with an error of its own, and it shows that only later.
        upset, slow = back.reg("upset"), back.reg("slow")
        failed = _any(
            each.happens & (_flag(each, "error") | _flag(each, "retry"))
            for each in out.responses.values()
        )
        upset.next = upset | failed & out.errors_abort | out.aborts & (not into.errors_abort)
        if bridge.can_time_out:
            held = back.reg("held", _SLOW.bit_length())
            held.next, slow.next = Mux(out.holding, held + 1, 0), slow | (held == _SLOW - 1)
        refuses = upset | bridge.decodes
        unanswered = sum(_ahead(requests[kind].seen, q.left) for kind, q in responses.items())
        lost |= refuses & (unanswered > 1)
        errs = _any(each.happens & _flag(each, "error") for each in into.responses.values())
        lost |= (refuses | slow) & errs

        ended = [each.reg("lost_track") for each in (self._front, back)]
        lost |= ended[0] | ended[1]
        ended[0].next, ended[1].next = lost, lost
        return lost

    def _request_fields(self, kind: str) -> dict[str, tuple[Value, Value]]:
        """By name, a field as it goes in and as it comes out."""
        bridge, queue = self._bridge, self._requests[kind]
        sent, shown = queue.sent.fields, queue.shown.fields
        fields = {}
        if kind == WRITE_DATA:
            if "strobes" in shown:
                everything = Const(-1, shown["strobes"].width).as_unsigned()
                fields["strobes"] = sent.get("strobes", everything), shown["strobes"]
            elif "strobes" in sent:
                self.left_out.append(f"the strobes, as {bridge.out.bus.name} has none")
            if "data" in sent and "data" in shown:
                fields["data"] = sent["data"], shown["data"]
            return fields
        if bits := bridge.address_bits(kind):
            low, end, shift = bits.low, bits.end, bits.shift
            # A failure tells both as the slave port counts them.
            asked, used = sent["address"][low:end], shown["address"][low + shift : end + shift]
            fields["address"] = asked.shift_left(low), used.shift_left(low)
            if shift:
                self.word_addressed = (bridge.into if shift > 0 else bridge.out).bus.name
            self.left_out += ["the address's bits within a word"] * bool(low)
            if end < sent["address"].width:
                self.left_out.append(f"the address from bit {end} up, which has no path")
        elif "address" in sent:
            self.left_out.append("the address")
        for name in ("protection", "strobes"):
            if bridge.passes(kind, name) and sent[name].width == shown[name].width:
                fields[name] = sent[name], shown[name]
            elif name == "protection" and name in sent:
                self.left_out.append("the protection bits, which have no path")
        return fields

    def _check_request(self, kind: str) -> None:
        queue, back = self._requests[kind], self._back
        fields = {
            name: (queue.recall(name, sent), shown)
            for name, (sent, shown) in self._request_fields(kind).items()
        }
        if kind == READ and "strobes" in fields:  # it may read more bytes than were asked for
            asked, read = fields["strobes"]
            fields["strobes"] = asked, read & asked
        if "data" in fields and (strobes := queue.sent.fields.get("strobes")) is not None:
            mask = fields["strobes"][0] if "strobes" in fields else queue.recall("strobes", strobes)
            fields["data"] = _masked(fields["data"][0], mask), _masked(fields["data"][1], mask)
        other = self._requests.get({READ: WRITE, WRITE: READ}.get(kind, ""))
        is_ordered = other and self._bridge.into.is_ordered
        earlier = queue.recall(_EARLIER, other.entered) if other and is_ordered else None
        with back.when(queue.shown.happens & self._is_on):
            back.check(f"no {kind} is made up", queue.inside > 0)
        with back.when(queue.shown.happens & self._is_on & (queue.inside > 0)):
            if fields:
                check_equal(back, f"a {kind} comes out as it went in", fields)
            if other and earlier is not None:
                passed = (other.left + other.shown.happens)[: earlier.width]
                overtaken = WRITE if kind == READ else READ
                back.check(f"no {kind} overtakes a {overtaken}", _ahead(earlier, passed) <= 0)

    def _is_posted(self, queue: _Queue) -> Value:
        """That a write is answered by the bridge, and not by its slave.

        A bridge that has once passed on a write's error is one that waits for them.
        """
        front, response = self._front, queue.shown
        posts, waits = front.reg("posts"), front.reg("waits")
        is_okay = ~_flag(response, "error") & ~_flag(response, "retry")
        known = queue.seen if self._bridge.answers_at_once else front.past(queue.seen, name="known")
        is_posted = is_okay & ~waits & (posts | (_ahead(known, queue.left) <= 0))
        with front.when(response.happens):
            posts.next, waits.next = posts | is_posted, waits | ~is_okay
        return is_posted

    def _response_fields(self, kind: str) -> Mapping[str, tuple[Value, Value]]:
        queue = self._responses[kind]
        sent, shown = queue.sent.fields, queue.shown.fields
        expected = {name: queue.recall(name, value) for name, value in sent.items()}
        fields = {name: (expected[name], shown[name]) for name in sent if name in shown}
        if "error" in shown:
            fields.setdefault("error", (Const(0), shown["error"]))
        elif "error" in sent:
            self.left_out.append(f"errors, as {self._bridge.into.bus.name} has no signal for them")
        if "data" in fields:
            requests = self._requests[kind]
            mask = ~expected.get("error", Const(0)) & ~expected.get("retry", Const(0))
            if (strobes := requests.sent.fields.get("strobes")) is not None:
                mask = Mux(mask, requests.recall("bytes", strobes, queue.left), 0)
            fields["data"] = _masked(expected["data"], mask), _masked(shown["data"], mask)
        return fields

    def _check_response(self, kind: str) -> None:
        queue, front = self._responses[kind], self._front
        fields, happens = self._response_fields(kind), queue.shown.happens & self._is_on
        if kind == WRITE:
            happens &= ~self._is_posted(queue)
        with front.when(happens):
            front.check(f"no {kind}'s response is made up", queue.inside > 0)
        with front.when(happens & (queue.inside > 0)):
            if fields:
                check_equal(front, f"a {kind}'s response comes back as it was given", fields)
