"""Findings about a fitted model, as plain data."""
