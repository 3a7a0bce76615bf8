from twoflop.hdl.formats.waves import Wave, draw_waves


def test_bits_are_levels_and_words_show_where_they_change():
    waves = [Wave("req", "011x", is_bit=True), Wave("word", ["7", "7", "255", "255"])]
    assert draw_waves(range(8, 12), waves).splitlines() == [
        "tick  8 9 10  11",
        "req   __‾‾‾‾‾‾x",
        "word  7 · 255 ·",
    ]


def test_a_full_line_keeps_the_last_ticks_and_the_low_digits():
    values = [str(10**40 + tick) for tick in range(12)]
    ticks, words = draw_waves(range(12), [Wave("wide", values)]).splitlines()
    assert ticks.split() == ["tick", "8", "9", "10", "11"]
    assert words.endswith(" …0000000000000000011")
