"""Steps a circuit of one clock on the numpy reference, with no harness."""

import numpy as np

from twoflop.hdl.ir.reference import Stepper, initial_state


def outputs_of(circuit, **inputs):
    """Each output's values, tick by tick, for these values of the inputs."""
    stepper, state = Stepper(circuit), initial_state(circuit, 1)
    rows = [
        stepper.tick(state, {n: np.array([v], np.uint64) for n, v in zip(inputs, row, strict=True)})
        for row in zip(*inputs.values(), strict=True)
    ]
    return {port.name: [int(row[k][0]) for row in rows] for k, port in enumerate(circuit.outputs)}
