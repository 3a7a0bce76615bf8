"""The Python language: values, machines, systems and testbenches."""
