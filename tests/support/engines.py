"""Every way to run a circuit, as keywords for Simulator."""

ENGINES = {
    "reference": {"engine": "reference"},
    "word": {"engine": "gpu", "kernel": "word"},
    "sliced": {"engine": "gpu", "kernel": "sliced-registers"},
    "partitions": {"engine": "gpu", "kernel": "sliced-partitions"},
    "chunks": {"engine": "gpu", "kernel": "sliced-chunks"},
    "interpreter": {"engine": "gpu", "kernel": "sliced-interpreter"},
    "cpu-word": {"engine": "cpu", "kernel": "word"},
    "cpu-sliced": {"engine": "cpu", "kernel": "sliced"},
    "cpu-scalar": {"engine": "cpu", "kernel": "scalar"},
    "desktop": {"engine": "fragment", "profile": "desktop"},
    "mobile": {"engine": "fragment", "profile": "mobile"},
}
