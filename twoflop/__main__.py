"""Runs the command line as `python -m twoflop`."""

from twoflop.cli import main

raise SystemExit(main())
