"""Every way to run a grid, as keywords for GridSimulator."""

GRID_ENGINES = {
    "reference": {"engine": "reference"},
    "gpu": {"engine": "gpu"},
    "word": {"engine": "gpu", "kernel": "word"},
}
