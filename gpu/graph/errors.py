"""The command graph's one error."""


class GraphError(Exception):
    """A graph, an encoding, a plan or a profile breaks a rule. The message names the part."""
