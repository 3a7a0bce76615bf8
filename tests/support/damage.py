"""Damages the bytes of a file at random."""

PIECES = [
    b"",
    b"\n",
    b" ",
    b"\\\n",
    b"\xff",
    b"\xc2\xb2",
    b"\r",
    b"9" * 5000,
    *(bytes([c]) for c in b'01-*.,;"(=@#_'),
]


def damaged(sample, draw):
    for _ in range(draw.randint(1, 3)):
        start, other = draw.randrange(len(sample) + 1), draw.randrange(len(sample) + 1)
        piece = draw.choice([*PIECES, draw.randbytes(1), sample[other : other + 12]])
        sample = sample[:start] + piece + sample[start + draw.choice([0, 1, 1, 2, 9]) :]
    return sample
