"""The storage that Amaranth's language lacks, as functions for the printed source.

Each makes one of Yosys's cells, which is all that a netlist sees, and gives it the statements that
Amaranth's simulator runs.
"""

LATCH_CELL, LOADABLE_CELL = "$dlatch", "$aldff"
LOAD_DOMAIN = "@load"  # starts the name of a domain whose clock is a load

FUNCTIONS = {
    "latch": f'''
def latch(q, enable, data):
    """Yosys's latch, with a statement for the simulator."""
    cell = Instance("{LATCH_CELL}", p_WIDTH=len(q), p_EN_POLARITY=1, i_EN=enable, i_D=data, o_Q=q)
    cell.add_statements("comb", q.eq(Mux(enable, data, q)))
    return cell
''',
    "loadable": f'''
def loadable(q, domain, data, loading, loads, rising=True):
    """Yosys's flip-flop with an asynchronous load, with statements for the simulator.

    `loads` has conditions with their values, the strongest first. `loading` is 1 while any holds.
    """
    loaded = loads[-1][1]
    for condition, value in reversed(loads[:-1]):
        loaded = Mux(condition, value, loaded)
    cell = Instance(
        "{LOADABLE_CELL}", p_WIDTH=len(q), p_CLK_POLARITY=int(rising), p_ALOAD_POLARITY=1,
        i_CLK=ClockSignal(domain), i_D=data, i_ALOAD=loading, i_AD=loaded, o_Q=q)
    cell.add_statements(domain, q.eq(Mux(loading, loaded, data)))
    for number, (condition, _) in enumerate(loads):
        edge = ClockDomain(f"{LOAD_DOMAIN}{{number}}", reset_less=True, local=True)
        cell.add_domains(edge)
        cell.add_statements("comb", edge.clk.eq(condition))
        cell.add_statements(edge.name, q.eq(loaded))
    return cell
''',
}


def load_signals(count: int) -> list[str]:
    """How the names of a loadable register's signals end: any load, each load, and its value."""
    return ["_loading", *(f"_{part}{k}" for k in range(count) for part in ("load", "value"))]
