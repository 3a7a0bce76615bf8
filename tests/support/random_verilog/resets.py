"""Clocked blocks, with resets in the ways that people write them."""

from dataclasses import dataclass

from support.random_verilog.expressions import literal
from support.random_verilog.marks import optional
from support.random_verilog.statements import begin_end


@dataclass(frozen=True)
class Reset:
    name: str
    level: int  # at which it is active
    at_start: bool = False  # whether it is active on the first tick

    @property
    def edge(self):
        return f"{'posedge' if self.level else 'negedge'} {self.name}"

    def active(self, scope):
        return _is_at(scope, self.name, self.level)

    def inactive(self, scope):
        return _is_at(scope, self.name, 1 - self.level)


RESET_PORTS = (Reset("rst", 1), Reset("rst_n", 0), Reset("por", 1, True), Reset("por_n", 0, True))


def _is_at(scope, name, level):
    plain = [name, name] if level else [f"!{name}", f"~{name}"]
    compared = [f"{name} == 1'b{level}", f"{name} == {level}", f"1'b{level} == {name}"]
    return scope.pick(*plain * 3, *compared, f"{name} != 1'b{1 - level}", f"{name} === 1'b{level}")


def always(scope, *resets):
    """The head of a clocked block with these asynchronous resets."""
    events = ["posedge clk", *(each.edge for each in resets)]
    scope.rng.shuffle(events)
    keyword = "always_ff" if scope.sv and scope.chance(0.6) else "always"
    return f"{keyword} @({scope.pick(' or ', ' or ', ', ').join(events)})"


def some_reset(scope):
    """A reset, and the text that makes it if it is no port."""
    port = scope.rng.choice(RESET_PORTS)
    name = scope.name("reset")
    match scope.pick("port", "port", "port", "port", "inverted", "synchronized"):
        case "inverted":
            return Reset(name, 1 - port.level, port.at_start), f"wire {name} = ~{port.name};\n"
        case "synchronized":
            return _synchronized(scope, port, name)
    return port, ""


def _synchronized(scope, port, name):
    # It starts inactive, since an edge at time 0 would race with the blocks that wait for it.
    level, stages, length = scope.pick(0, 1), scope.name("stages"), scope.pick(2, 3)
    active, inactive = (f"{length}'b{str(bit) * length}" for bit in (level, 1 - level))
    shifted = f"{{{stages}[{length - 2}:0], 1'b{1 - level}}}"
    text = f"reg [{length - 1}:0] {stages} = {inactive};\n{always(scope, port)}\n"
    text += f"  if ({port.active(scope)}) {stages} <= {active}; else {stages} <= {shifted};\n"
    last = f"{stages}[{length - 1}]"
    if scope.chance(0.3):
        return Reset(last, level, port.at_start), text
    return Reset(name, level, port.at_start), f"{text}wire {name} = {last};\n"


def clocked_block(process, clear, body, clears_all):
    """An always block that runs `body`, or `clear` in a reset, if it has one."""
    scope = process.scope
    if scope.chance(0.2):
        return f"{always(scope)} {process.block(body)}"
    reset, text = some_reset(scope)
    asynchronous = [reset] * scope.chance(0.7)
    clear, run = begin_end(clear), begin_end(body)
    styles = ["first", "first", "else", "two"]
    # On the reset's own edge, a trailing `if` would load the registers that it leaves alone.
    styles += ["trailing"] * 2 * (clears_all or not asynchronous)
    match scope.rng.choice(styles):
        case "first":
            body = f"if ({reset.active(scope)}) {clear}else {run}"
        case "else":
            body = f"if ({reset.inactive(scope)}) {run}else {clear}"
        case "trailing":
            body += f"if ({reset.active(scope)}) {clear}"
        case "two":
            other = scope.rng.choice([each for each in RESET_PORTS if each != reset])
            second = f"if ({other.active(scope)}) {clear}else "
            body = f"if ({reset.active(scope)}) {clear}else {optional(second)}{run}"
    return f"{text}{always(scope, *asynchronous)} {process.block(body)}"


def one_line_register(scope, register, value):
    """A register whose asynchronous reset is a conditional operator or a plain `if`."""
    reset, text = some_reset(scope)
    name, cleared = register.name, literal(scope, register.width)
    statement = scope.pick(
        f"{name} <= {reset.active(scope)} ? {cleared} : {value};",
        f"{name} <= {reset.inactive(scope)} ? {value} : {cleared};",
        f"if ({reset.active(scope)}) {name} <= {cleared}; else {name} <= {value};",
    )
    declared = f"output reg {register}"
    if not reset.at_start:
        declared += f" = {literal(scope, register.width)}"
    elif scope.chance(0.5):
        text += optional(f"initial if ({reset.active(scope)}) {name} = {cleared};\n")
    return f"{declared};\n{text}{always(scope, reset)} {statement}\n"
