"""A command graph for any moderngl context: declare, compile, encode, submit."""

from twoflop.gpu.graph.compiled import CompiledGraph, Encoding
from twoflop.gpu.graph.driver import Limits
from twoflop.gpu.graph.errors import GraphError
from twoflop.gpu.graph.graph import Contributor, Graph
from twoflop.gpu.graph.readback import ReadbackRing, read
from twoflop.gpu.graph.resources import BufferView, TextureView
from twoflop.gpu.graph.work import Budget, Work

__all__ = [
    "Budget",
    "BufferView",
    "CompiledGraph",
    "Contributor",
    "Encoding",
    "Graph",
    "GraphError",
    "Limits",
    "ReadbackRing",
    "TextureView",
    "Work",
    "read",
]
