"""The WebGL page for a grid."""
