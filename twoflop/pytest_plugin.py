"""The pytest plugin: hunts as tests, and their failure files as regression tests."""
