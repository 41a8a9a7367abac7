"""What one cell means: a blank, an amount, a duration, a date, a label or a list.

An exported model embeds these modules, joined into one. So they import only each other and the
standard library, and no two of them define the same name. Whole columns come here as their
distinct values, and `cells.py` builds on the same patterns.
"""
