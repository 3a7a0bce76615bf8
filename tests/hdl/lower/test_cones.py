"""Partitions have each sink once, need nothing from each other, and repeat little logic."""

import pytest

from twoflop import Machine
from twoflop.hdl.drivers.harness import Mode, wrap
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.lower import cones, steps
from twoflop.hdl.lower.layout import layout_of
from twoflop.hdl.lower.slicing import slice_tick
from twoflop.hdl.lower.task import KernelTask
from twoflop.hdl.model.options import settings_for


def tick_of(design):
    circuit = to_circuit(design)
    harness = wrap(circuit, settings_for(circuit, {}), Mode())
    return slice_tick(KernelTask(harness.circuit, layout_of(harness)))


def multipliers(count):
    """The registers of each are declared apart, among those of the others."""
    m = Machine("multipliers")
    registers = [m.reg(f"r{index}", 8, init=index) for index in range(2 * count)]
    for a, b in zip(registers[:count], registers[count:], strict=True):
        a.next, b.next = a * b + 1, a + b
    return m


def two_rams():
    m = Machine("two_rams")
    for name in "ab":
        ram, address = m.memory(f"{name}_ram", 8, 100), m.input(f"{name}_address", 7)
        word, count = m.output(name, 8), m.reg(f"{name}_count", 20)
        word.next, count.next = ram[address], count + 1
        ram[address].next = count[:8]
    return m


def of_kind(kind, run):
    return [step for step in run if isinstance(step, kind)]


@pytest.mark.parametrize("most_bundles", [5, 2048])
@pytest.mark.parametrize("count", [1, 3, 8])
def test_each_sink_is_in_one_partition_with_all_that_it_needs(count, most_bundles, monkeypatch):
    monkeypatch.setattr(cones, "_MOST_BUNDLES", most_bundles)
    tick = tick_of(two_rams())
    parts = cones.into_partitions(tick, count)
    assert min(count, 2) <= len(parts) <= count
    sinks = [step for part in parts for step in part if not step.outputs]
    assert sorted(sinks, key=tick.steps.index) == [each for each in tick.steps if not each.outputs]
    for part in parts:
        made = set()
        for step in part:
            assert made.issuperset(step.inputs)
            made.update(step.outputs)


def test_one_partition_has_all_accesses_to_ram():
    parts = cones.into_partitions(tick_of(two_rams()), 8)
    accesses = [of_kind(steps.ReadMemory | steps.WriteMemory, part) for part in parts]
    assert [len(each) for each in accesses if each] == [4]


def test_units_that_share_no_logic_are_found_and_not_repeated():
    tick = tick_of(multipliers(4))
    gates = [len(of_kind(steps.Compute, part)) for part in cones.into_partitions(tick, 4)]
    total = len(of_kind(steps.Compute, tick.steps))
    assert sum(gates) < 1.1 * total
    assert max(gates) < 0.4 * total


def test_no_partition_has_more_flip_flops_than_its_room():
    m = Machine("uneven")
    product, line = m.output("product", 12), m.output("line", 200)
    product.next, line.next = product * m.input("a", 12), (line << 1) | m.input("b")
    tick = tick_of(m)
    room = len(of_kind(steps.WriteState, tick.steps)) // 4 + 2
    free, bounded = (
        max(len(of_kind(steps.WriteState, part)) for part in cones.into_partitions(tick, 4, most))
        for most in (1000, room)
    )
    assert bounded <= room < free


def test_logic_that_all_sinks_need_is_not_cut_into_pairs():
    m = Machine("one_product")
    m.output("y", 24).next = m.input("a", 24) * m.input("b", 24)
    assert cones.into_pairs(tick_of(m), 150) is None
    assert {len(pair) for pair in cones.into_pairs(tick_of(multipliers(8)), 300)} == {2}
