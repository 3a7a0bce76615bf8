"""Every way to run a circuit, as keywords for Simulator."""

ENGINES = {
    "reference": {"engine": "reference"},
    "word": {"engine": "gpu", "kernel": "word"},
}
