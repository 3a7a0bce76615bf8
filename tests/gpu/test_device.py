"""Opening a device, on the real driver and on made-up machines."""

import sys
from unittest.mock import MagicMock

import moderngl
import pytest

from twoflop.gpu import device as device_module
from twoflop.gpu.device import Device, open_device
from twoflop.hdl.errors import ToolError


def test_there_is_one_device_and_it_meets_the_minimums_of_opengl_4_3():
    device = open_device()
    limits = device.limits
    assert open_device() is device
    assert device.has_compute
    assert device.is_software or "llvmpipe" not in device.name
    assert limits.storage_block_size >= 2**24
    assert 1 <= limits.storage_alignment <= 256
    assert limits.shared_memory_size >= 32768
    assert min(limits.group_count) >= 65535
    assert min(limits.group_invocations, limits.group_size[0], limits.texture_size) >= 1024
    assert min(limits.storage_bindings, limits.image_units, limits.draw_buffers) >= 8
    assert limits.texture_units >= 16


def test_a_shader_is_compiled_once_for_each_text():
    compile_ = open_device().compute_shader
    one, two = (f"#version 430\nlayout(local_size_x = {n}) in; void main() {{}}" for n in (1, 2))
    assert compile_(one) is compile_(one)
    assert compile_(one) is not compile_(two)


def made_up_context(name, version):
    context = MagicMock(version_code=version, extensions=set())
    context.info.__getitem__.side_effect = lambda key: name
    return context


@pytest.fixture
def open_among(monkeypatch):
    """Open a device on a headless machine whose EGL lists these (name, highest version)."""

    def open_(*devices):
        def create_context(require, device_index, **settings):
            if device_index >= len(devices):
                raise Exception(f"requested device index {device_index}, but found no more")
            name, version = devices[device_index]
            if require > version:
                raise Exception("eglCreateContext failed (0x3009)")
            return made_up_context(name, require)

        monkeypatch.setattr(moderngl, "create_context", create_context)
        monkeypatch.setattr(device_module, "Limits", MagicMock())
        monkeypatch.setattr(sys, "platform", "linux")
        monkeypatch.delenv("DISPLAY", raising=False)
        monkeypatch.delenv("GLCONTEXT_DEVICE_INDEX", raising=False)
        return device_module._best_device.__wrapped__()

    return open_


def test_hardware_is_preferred_at_its_highest_version(open_among):
    device = open_among(("llvmpipe (LLVM 15)", 450), ("broken", 0), ("NVIDIA H100", 460))
    assert (device.name, device.context.version_code) == ("NVIDIA H100", 460)
    assert not device.is_software


def test_software_serves_where_no_hardware_opens(open_among):
    device = open_among(("broken", 0), ("llvmpipe (LLVM 15)", 450))
    assert (device.is_software, device.context.version_code) == (True, 450)
    device.context.release.assert_not_called()


def test_no_device_names_the_packages(open_among):
    with pytest.raises(ToolError, match="apt install libegl1 libgl1 libgl1-mesa-dri"):
        open_among()


def test_an_older_device_says_why_it_has_no_compute_shaders():
    device = Device(made_up_context("Apple M1", 410))
    assert not device.has_compute
    with pytest.raises(ToolError, match=r"Apple M1 has OpenGL 4\.1, and compute shaders need 4\.3"):
        device.compute_shader("")
