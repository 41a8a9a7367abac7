"""Compiled loops over arrays. They make one pass and know no names, options or warnings."""
