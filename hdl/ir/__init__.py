"""The one representation of a design: nodes, circuits, and what they mean."""
