"""Findings drawn for a terminal, a browser or Matplotlib."""
