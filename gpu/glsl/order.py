"""Orders the steps of a tick so that few values are alive at once."""

from collections import defaultdict
from collections.abc import Sequence

from twoflop.gpu.glsl.steps import Step, Store


def order_steps(steps: Sequence[Step]) -> list[Step]:
    """Depth first from each step that has no output; but whatever frees a value goes at once.

    Steps that none of those need are left out.
    """
    maker = {value: step for step in steps for value in step.outputs}
    sinks = [step for step in steps if not step.outputs]
    order = _depth_first(sinks, maker)
    users = defaultdict(list)
    for step in order:
        for value in dict.fromkeys(step.inputs):
            users[value].append(step)
    uses_left = {value: len(steps) for value, steps in users.items()}
    missing = {step: len(set(step.inputs)) for step in order}

    def is_free(step: Step) -> bool:
        ends = sum(uses_left[value] == 1 for value in step.inputs)
        return not missing[step] and ends >= len(step.outputs) and not isinstance(step, Store)

    done: dict[Step, None] = {}
    for wanted in order:
        pending = [] if isinstance(wanted, Store) else [wanted]
        while pending:
            step = pending.pop()
            if step in done:
                continue
            done[step] = None
            candidates = [user for value in step.outputs for user in users[value]]
            for user in candidates:
                missing[user] -= 1
            for value in dict.fromkeys(step.inputs):
                uses_left[value] -= 1
                if uses_left[value] == 1:
                    candidates += users[value]
            pending += [user for user in reversed(candidates) if user not in done and is_free(user)]
    return [*done, *(step for step in sinks if isinstance(step, Store))]


def _depth_first(sinks: Sequence[Step], maker: dict[int, Step]) -> list[Step]:
    # The input that needs the most room goes first, while nothing waits for it.
    room: dict[Step, int] = {}
    for step in maker.values():
        needs = sorted((room[maker[value]] for value in step.inputs), reverse=True)
        room[step] = max((need + index for index, need in enumerate(needs)), default=1)

    order: dict[Step, None] = {}
    pending = [(sink, False) for sink in reversed(sinks)]
    while pending:
        step, expanded = pending.pop()
        if expanded:
            order[step] = None
        elif step not in order:
            pending.append((step, True))
            below = sorted((maker[value] for value in step.inputs), key=room.__getitem__)
            pending += [(each, False) for each in below]
    return list(order)
