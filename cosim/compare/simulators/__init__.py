"""The RTL simulators that a design can be compared with."""
