"""Compiled loops over arrays. They make one pass and know no names, options or warnings.

A *tile* is `WIDTH` points stored column by column, so that one vector holds a column of them all.
A *strip* is `STRIP` neighbouring columns of one point. A *cost* is what a metric minimises.
"""
