"""Which pins a port gets. The sites are those of the boards' schematics."""

import re

import pytest

from twoflop import InputError, Machine
from twoflop.boards import BOARDS, build
from twoflop.boards.binding import bind
from twoflop.boards.resources import Resources
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.model.options import settings_for


def panel():
    m = Machine("panel")
    m.output("lights", 3).next = m.input("keys", 2) + m.req("go")
    return m


def bound(board="tangnano9k", **pins):
    circuit = to_circuit(panel)
    pins = {"lights": "none", "keys": "header.25..26", "go": "header.27"} | pins
    resources = Resources(BOARDS[board].platform(), {})
    return bind(circuit, pins, settings_for(circuit, {}), resources)


def sites(table, port):
    return {bit: "~" * p.inverted + p.site for (name, bit), p in table.items() if name == port}


@pytest.mark.parametrize(
    ("pins", "expected"),
    [
        ({"lights": "led"}, {0: "~10", 1: "~11", 2: "~13"}),
        ({"lights": "led5..3"}, {0: "~16", 1: "~15", 2: "~14"}),
        ({"lights": "LED_1, ~led[0], uart.tx"}, {0: "~11", 1: "10", 2: "17"}),
        ({"lights": ["none", "header.77", "none"]}, {1: "77"}),
        ({"lights": "led2,none"}, {0: "~13"}),
        ({"lights[2]": "led0"}, {2: "~10"}),
    ],
)
def test_spellings(pins, expected):
    assert sites(bound(**pins).outputs, "lights") == expected


def test_headers_and_an_input_that_two_ports_share():
    inputs = bound("icebreaker", keys="pmod0.1,pmod1.10", go="pmod0.1").inputs
    assert (sites(inputs, "keys"), sites(inputs, "go")) == ({0: "4", 1: "28"}, {0: "4"})
    inputs = bound("ulx3s", keys="gpio.0+,gpio.0-", go="button0", rst="button_pwr").inputs
    assert (sites(inputs, "keys"), sites(inputs, "rst")) == ({0: "B11", 1: "C11"}, {0: "~D6"})


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"light": "led"}, "'panel' has no port 'light'"),
        ({"lights": "lde0"}, "the board has no resource 'lde0'"),
        ({"lights": "led0..1"}, "'lights' has 3 bits, and 'led0..1' has 2 pins"),
        ({"lights[3]": "led0"}, "'lights' has the bits 0 to 2, not 3"),
        ({"lights": "led", "lights[0]": "led5"}, "'lights[0]' has two pins"),
        ({"lights": "led0,led0,led1"}, "'lights[0]' and 'lights[1]' both want led0"),
        ({"lights": "header.27,none"}, "'lights[0]' and 'go' both want header.27"),
        ({"lights": "button0,none"}, "'lights[0]' is an output, and button0 is for an input"),
        ({"go": "led0"}, "'go' is an input, and led0 is for an output"),
        ({"go": "none"}, "the input 'go' cannot stay open"),
        ({"go": "clk27"}, "clk27 is a clock, so 'go' cannot have it"),
        ({"keys": "clk27,header.26"}, "clk27 is a clock, so 'keys[0]' cannot have it"),
        ({"go": 3}, "the pins of 'go' must be names of resources, not 3"),
        ({"sync": "button0"}, "the clock 'sync' takes one pin, which is not inverted"),
    ],
)
def test_refusals(pins, message):
    with pytest.raises(InputError, match=re.escape(message)):
        bound(**pins)


def test_a_platform_with_a_vendors_toolchain_is_refused():
    from amaranth_boards.arty_a7 import ArtyA7_35Platform

    with pytest.raises(InputError, match="twoflop cannot build for ArtyA7_35Platform"):
        build(panel, ArtyA7_35Platform())


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"sda": "led0"}, "'sda' is an inout, and led0 is for an output"),
        ({"sda": "~header.25"}, "the inout 'sda' cannot have header.25 inverted"),
        ({"sda.oe": "led0"}, "'bus' has no port 'sda.oe'"),
        ({}, "there is no pin for 'sda'"),
    ],
)
def test_refusals_for_an_inout(pins, message):
    m = Machine("bus")
    sda = m.open_drain("sda", synchronize=True)
    sda.o.next = ~sda
    with pytest.raises(InputError, match=re.escape(message)):
        build(m, "tangnano9k", pins=pins)
