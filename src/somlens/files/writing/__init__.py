"""A table given back as it came, with its results: as a file, or as Python's data."""
