"""Cells into features: the kinds of column, the survey of a table, and the plan made from it."""
