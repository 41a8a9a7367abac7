"""Every figure in the docs comes from here: run `python -m benchmarks --help`."""
