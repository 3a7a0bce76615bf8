"""A sign-off as one web page."""
