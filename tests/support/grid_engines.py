"""Every way to run a grid, as keywords for GridSimulator."""

GRID_ENGINES = {
    "reference": {"engine": "reference"},
    "gpu": {"engine": "gpu"},
    "word": {"engine": "gpu", "kernel": "word"},
    "desktop": {"engine": "fragment", "profile": "desktop"},
    "mobile": {"engine": "fragment", "profile": "mobile"},
}
