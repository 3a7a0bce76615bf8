"""`cdc` on the crossing parts of the library, Amaranth and OpenTitan: sound, and broken."""

import importlib
from pathlib import Path

import pytest

from twoflop import cdc

pytestmark = pytest.mark.slow

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).resolve().parents[2])
    benchmark = importlib.import_module("benchmarks.crossings")

SUBJECTS = {each.name: each for each in benchmark.SUBJECTS}
TO_THE_END = {"engine": "reference", "seconds": 600}
# What each must at least have, as read off its source.
BIT, HANDSHAKE, FIFO = {"bit"}, {"bit", "data"}, {"vector", "memory"}
SOUND = {
    "handshake": HANDSHAKE,
    "two_phase_handshake": HANDSHAKE,
    "four_phase_handshake": HANDSHAKE,
    "pulse_synchronizer": BIT,
    "gray_counter": {"vector"},
    "async_fifo": FIFO,
    "FFSynchronizer": BIT,
    "AsyncFFSynchronizer": {"reset"},
    "ResetSynchronizer": {"reset"},
    "PulseSynchronizer": BIT,
    "AsyncFIFO": FIFO | {"reset"},
    "prim_fifo_async": FIFO,
    "prim_sync_reqack_data": BIT,
    "prim_pulse_sync": BIT,
    "reqack_in_use": HANDSHAKE | {"reset"},
}


def failed(result):
    return [each for each in result.crossings if each.status == "failed"]


@pytest.mark.parametrize(("name", "kinds"), SOUND.items(), ids=list(SOUND))
def test_a_sound_part_is_proved(name, kinds):
    result = cdc(SUBJECTS[name].circuit(), **TO_THE_END)
    assert result.passed and {each.label for each in result.crossings} == {"proved"}
    assert {each.kind for each in result.crossings} >= kinds


def test_amaranths_buffered_fifo_has_a_gate_before_a_synchronizer():
    """It sends `r_rdy & ~r_en`, which can pulse when both rise. Only `w_level` depends on it."""
    circuit = SUBJECTS["AsyncFIFOBuffered"].circuit()
    [glitch] = failed(result := cdc(circuit, **TO_THE_END))
    assert (glitch.rule, glitch.target) == ("synchronizer-glitch", "consume_buffered_cdc.stage0")
    assert {each.label for each in result.crossings if each is not glitch} == {"proved"}
    assert benchmark.fails_on_rtl(glitch, circuit, "icarus")
    # The benchmark must not count it as the catch of a mutant.
    assert benchmark.new_rules([glitch], []) and not benchmark.new_rules([glitch], [glitch])


def test_opentitans_fifo_is_broken_at_depth_two():
    """There, it makes the write pointer's Gray code from the read pointer."""
    from benchmarks.crossing_designs import opentitan

    circuit = opentitan("prim_fifo_async", Depth=2)
    [torn] = (each for each in failed(cdc(circuit, **TO_THE_END)) if each.source == "fifo_rptr_q")
    assert torn.target == "fifo_wptr_gray_q[0]"


@pytest.mark.parametrize(
    ("name", "kind", "site", "rule"),
    [
        ("two_phase_handshake", "drop-stage", "reader.req_stage2", "unstable-data"),
        ("gray_counter", "drop-stage", "reader.code_stage2[1]", "first-stage-read"),
        ("PulseSynchronizer", "bypass", "ff_sync.stage1", "unstable-data"),
        ("gray_counter", "bypass", "reader.code_stage2[0]", "unstable-data"),
        ("gray_counter", "un-gray", "writer.code[2]", "torn-vector"),
        ("AsyncFIFO", "un-gray", "consume_r_gry", "torn-vector"),
        ("handshake", "drop-qualifier", "enable of rx.last", "unstable-data"),
        ("reqack_in_use", "drop-qualifier", "enable of data_i", "unstable-data"),
        ("async_fifo", "drop-qualifier", "in_ready", "unguarded-memory"),
        ("handshake", "move-flip-flop", "rx.state", "unstable-data"),
        ("gray_counter", "move-flip-flop", "reader.code_stage1", "unstable-data"),
        ("ResetSynchronizer", "remove-reset-synchronizer", "sync.stage1", "reset-release"),
        (
            "pulse_in_use",
            "remove-reset-synchronizer",
            "resets.src.impl.u_sync_2.impl.q_o",
            "reset-release",
        ),
    ],
)
def test_a_mutant_fails_under_its_rule(name, kind, site, rule):
    subject = SUBJECTS[name]
    mutants = benchmark.mutants(benchmark.plain(subject.circuit()), subject.flags, [kind])
    [mutant] = (each for each in mutants if each.site == site)
    result = cdc(mutant.circuit, asynchronous=subject.asynchronous, **TO_THE_END)
    assert rule in {each.rule for each in failed(result)}
