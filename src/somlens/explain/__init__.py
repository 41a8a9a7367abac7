"""Findings about a fitted model, as plain data.

`observations` gathers what is needed from the rows, and `findings` assembles what the other
modules compute from it. `drift` and `comparison` serve the commands `predict` and `compare`.
"""
