"""A command graph for any moderngl context: declare, compile, encode, submit."""

from typing import TYPE_CHECKING

from twoflop.lazy import export_lazily

if TYPE_CHECKING:
    from twoflop.gpu.graph.compiled import CompiledGraph, Encoding
    from twoflop.gpu.graph.controller import StepController
    from twoflop.gpu.graph.driver import Limits
    from twoflop.gpu.graph.errors import GraphError
    from twoflop.gpu.graph.graph import Contributor, Graph
    from twoflop.gpu.graph.history import History
    from twoflop.gpu.graph.inspector import Inspector
    from twoflop.gpu.graph.nodes import Indirect
    from twoflop.gpu.graph.plans import Continuation, Plan
    from twoflop.gpu.graph.readback import ReadbackRing, read
    from twoflop.gpu.graph.resources import BufferView, TextureView
    from twoflop.gpu.graph.scan import Compact, Compacted, Scan
    from twoflop.gpu.graph.tuning import Profile, Tuning, autotune
    from twoflop.gpu.graph.work import Budget, Work

_MODULES = {
    "twoflop.gpu.graph.compiled": ("CompiledGraph", "Encoding"),
    "twoflop.gpu.graph.controller": ("StepController",),
    "twoflop.gpu.graph.driver": ("Limits",),
    "twoflop.gpu.graph.errors": ("GraphError",),
    "twoflop.gpu.graph.graph": ("Contributor", "Graph"),
    "twoflop.gpu.graph.history": ("History",),
    "twoflop.gpu.graph.inspector": ("Inspector",),
    "twoflop.gpu.graph.nodes": ("Indirect",),
    "twoflop.gpu.graph.plans": ("Continuation", "Plan"),
    "twoflop.gpu.graph.readback": ("ReadbackRing", "read"),
    "twoflop.gpu.graph.resources": ("BufferView", "TextureView"),
    "twoflop.gpu.graph.scan": ("Compact", "Compacted", "Scan"),
    "twoflop.gpu.graph.tuning": ("Profile", "Tuning", "autotune"),
    "twoflop.gpu.graph.work": ("Budget", "Work"),
}

__all__ = [
    "Budget",
    "BufferView",
    "Compact",
    "Compacted",
    "CompiledGraph",
    "Continuation",
    "Contributor",
    "Encoding",
    "Graph",
    "GraphError",
    "History",
    "Indirect",
    "Inspector",
    "Limits",
    "Plan",
    "Profile",
    "ReadbackRing",
    "Scan",
    "StepController",
    "TextureView",
    "Tuning",
    "Work",
    "autotune",
    "read",
]

export_lazily(__name__, _MODULES)
