"""The fixtures `hunt`, `prove`, `cdc` and `cosim` come with twoflop."""

from level import level


def test_the_level_never_falls(hunt):
    hunt(level, seconds=1, require_covers=True)


def test_it_holds_at_every_clock_ratio(prove):
    prove(level, require_covers=True)


def test_every_crossing_is_proved(cdc):
    assert cdc(level, strict=True).crossings


def test_the_rtl_is_the_design(cosim):
    cosim(level, cycles=200)
