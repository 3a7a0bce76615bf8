from dataclasses import replace

import pytest

from twoflop.gpu.grid.glsl import plan


@pytest.fixture
def reshape(monkeypatch):
    """Gives a small grid the kernel of a large one, on any device, with changes to its shape."""

    def apply(shape=plan.SOFTWARE, **changes):
        shape = replace(shape, repaid=1e-9, **changes)
        monkeypatch.setattr(plan, "SOFTWARE", shape)
        monkeypatch.setattr(plan, "HARDWARE", shape)

    monkeypatch.setattr(plan, "_MANY_CELLS", 0)
    return apply
