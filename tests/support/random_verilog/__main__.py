"""Compares twoflop with Icarus on many random designs. In `tests`, run for example

python -m support.random_verilog 0 2000
python -m support.random_verilog 17 --reduce --keep /tmp/failures
python -m support.random_verilog 0 500 --clocks
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support.random_verilog.clocks.design import random_clocked_design
from support.random_verilog.compare import REFUSALS, IcarusError, find_fault, icarus_trace
from support.random_verilog.design import random_design, rejected_by_slang
from support.random_verilog.reduce import smallest_with


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1, help="how many seeds")
    parser.add_argument("--suffix", choices=("v", "sv"), help="else .v for even seeds, .sv for odd")
    parser.add_argument("--size", type=int, default=10, help="items in a design")
    parser.add_argument("--clocks", action="store_true", help="derived clocks, latches, tri-states")
    parser.add_argument("--reduce", action="store_true", help="cut down and print what fails")
    parser.add_argument("--keep", type=Path, help="a folder for failing designs and their benches")
    parser.add_argument(
        "--fallback",
        action="store_true",
        help="force Yosys's own reader, which may refuse",
    )
    options = parser.parse_args()
    outcomes, is_exact = Counter(), not options.fallback
    make = random_clocked_design if options.clocks else random_design
    for seed in range(options.first, options.first + options.count):
        design = make(seed, options.suffix or ("v", "sv")[seed % 2], options.size)
        design = rejected_by_slang(design) if options.fallback else design
        name = f"{seed}.{design.suffix}"
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            os.environ["TWOFLOP_CACHE"] = str(folder / "cache")  # no design is read twice
            try:
                fault = find_fault(design, folder, is_exact=is_exact)
            except IcarusError as error:
                outcomes["not run by Icarus"] += 1
                print(f"{name}: Icarus says {error}", flush=True)
                continue
            if fault and options.fallback and fault.kind.startswith(REFUSALS):
                outcomes["refused"] += 1
                continue
            outcomes[fault.kind if fault else "equal"] += 1
            if fault and options.reduce:
                design = smallest_with(fault, design, folder, is_exact)
                fault = find_fault(design, folder, is_exact=is_exact)
                print(design.text, end="")
            if fault:
                print(f"{name}: {fault}\n", flush=True)
            if fault and options.keep:
                icarus_trace(design, options.keep / name)
    for outcome, count in outcomes.most_common():
        print(f"{count:6} {outcome}")
    return outcomes["equal"] + outcomes["refused"] != options.count


if __name__ == "__main__":
    sys.exit(main())
