"""Bytes and frames into tables of cells, and back."""
