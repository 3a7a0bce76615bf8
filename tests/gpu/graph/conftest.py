import pytest

from twoflop.gpu.device import open_device


@pytest.fixture
def device():
    """The device; a test that leaves an OpenGL error behind fails."""
    device = open_device()
    device.context.clear_errors()
    yield device
    assert device.context.error == "GL_NO_ERROR"
