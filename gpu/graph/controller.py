"""Sizes steps from the time that earlier ones took."""

from twoflop.gpu.graph.errors import GraphError

# A step whose cost was hidden by noise can overshoot by no more than this factor.
_GROWTH = 8


class StepController:
    """Keeps a step near `target` seconds: well short of a driver's watchdog, and quick to cancel.

    It starts at `minimum` and remembers no time. So a first step that includes the driver's
    compiler costs one more small step, and misleads nothing after it.
    """

    def __init__(self, minimum: int, maximum: int, target: float = 0.1) -> None:
        if not 1 <= minimum <= maximum:
            raise GraphError(
                f"step sizes need 1 <= minimum <= maximum, not {minimum} and {maximum}"
            )
        if not target > 0:
            raise GraphError(f"a step cannot aim at {target} seconds")
        self._minimum, self._maximum, self._target = minimum, maximum, target
        self._size = minimum

    @property
    def size(self) -> int:
        """The size for the next step, in the caller's unit."""
        return self._size

    def record(self, size: int, seconds: float) -> None:
        """Say that a step of `size` took `seconds`, from its submission until it was finished."""
        if size < 1:
            return
        # A step that was cut short, as the last of a batch is, takes no growth back.
        allowed = max(size * _GROWTH, self._size)
        fitting = size * self._target / seconds if seconds > 0 else allowed
        if seconds < 0.95 * self._target:
            # Rounding would hold a small step still when most of its time is a fixed cost.
            fitting = max(fitting, size + 1)
        self._size = max(self._minimum, round(min(fitting, allowed, self._maximum)))
