"""Self-contained WebGL 2 pages that run a design with the shaders of the fragment engine."""
