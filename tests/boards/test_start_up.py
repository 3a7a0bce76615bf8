"""The whole top is simulated: start-up never waits for a clock from outside, or takes its edges."""

import pytest
from support.bitstreams import run_chip
from support.board_pins import FAMILIES, Wiring
from support.verilog import imported

from twoflop import Machine, System
from twoflop.boards import build

# `pulse` gives the clock from outside one edge of each kind, and then shows the count.
OUTSIDE = """
    reg sck = 0;
    assign <sck> = sck;
    task pulse; begin #60 sck = 1; #60 sck = 0; #5 $display("%0d", <count>); end endtask
"""


def counter():
    m = Machine("counter")
    count, kept = m.output("count", 4, init=5), m.memory("kept", 4, 2, init=[1, 1])
    count.next, kept[count[0]].next = count + kept[0], 1
    return m


def beside_a_blinker(stops=False):
    blinker = Machine("blinker")
    led = blinker.output("led")
    led.next = ~led
    system = System("pair")
    system.add(counter(), clock=system.clock("sck", mhz=8, stops=stops))
    system.add(blinker, clock=system.clock("sys", mhz=12))
    return system


def printed(design, board, wiring, folder, bench, **options):
    built = build(design, board, pins=wiring.pins, out=folder, **options)
    assert not [each for each in built.warnings if "no synchronizer" in each]
    return run_chip(built.bitstream, wiring.family, wiring.verilog(OUTSIDE + bench))


@pytest.mark.parametrize("board", FAMILIES)
def test_the_led_blinks_while_the_pin_is_idle_and_its_first_edge_counts(board, tmp_path):
    bench = """
        integer blinks = 0;
        always @(posedge <led>) blinks = blinks + 1;
        initial begin
            #80000 blinks = 0;
            #20000 $display("%0d", blinks);
            #150000 blinks = 0;
            #10000 $display("%0d", blinks);
            repeat (3) pulse;
            $finish;
        end
    """
    wiring = Wiring(board, sck=1, count=4, led=1)
    lines = printed(beside_a_blinker(), board, wiring, tmp_path, bench)
    assert lines == ["0", "60", "6", "7", "8"]


PRESSED_WHILE_IDLE = """
    reg rst = 0;
    assign <rst> = rst;
    initial begin
        repeat (2) pulse;
        #100 rst = 1; #100 rst = 0; #100 $display("%0d", <count>);
        repeat (2) pulse;
        $finish;
    end
"""


def test_a_button_resets_a_clock_that_stops_without_taking_an_edge(tmp_path):
    wiring = Wiring("ulx3s", sck=1, count=4, led=1, rst=1)
    lines = printed(beside_a_blinker(stops=True), "ulx3s", wiring, tmp_path, PRESSED_WHILE_IDLE)
    assert lines == ["6", "7", "5", "6", "7"]


def test_a_reset_pin_is_synchronized_to_a_lone_clock_that_runs_freely(tmp_path):
    bench = """
        reg rst = 0;
        assign <rst> = rst;
        initial begin pulse; rst = 1; repeat (2) pulse; rst = 0; repeat (3) pulse; $finish; end
    """
    wiring = Wiring("icebreaker", sck=1, count=4, rst=1)
    system = System("lone")
    system.add(counter(), clock=system.clock("sck", mhz=8))
    assert printed(system, "icebreaker", wiring, tmp_path, bench) == list("678556")


@pytest.mark.parametrize(
    ("events", "after_the_press"), [("posedge sck", "789"), ("posedge sck, posedge rst", "567")]
)
def test_an_imports_own_reset_has_acted_before_the_first_edge(events, after_the_press, tmp_path):
    design = imported(
        tmp_path,
        f"""
        module counter(input sck, input rst, input step, output reg [3:0] count);
            always @({events}) if (rst) count <= 5; else count <= count + step;
        endmodule
        """,
    )
    wiring = Wiring("icebreaker", sck=1, count=4, rst=1, step=1)
    bench = PRESSED_WHILE_IDLE + "assign <step> = 1;"
    options = {"reset": {"rst": 1}, "clocks": {"sck": 8}}
    lines = printed(design, "icebreaker", wiring, tmp_path / "out", bench, **options)
    assert lines == list("67" + after_the_press)
