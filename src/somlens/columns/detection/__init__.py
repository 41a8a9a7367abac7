"""Telling what each column is from its name and a survey of its cells.

`forms.py` decides how a column's cells are to be read as numbers, if they are. Where that is more
than a cast, the table is surveyed again as so read. `roles.py` then gives each column its kind.
`planner.py` runs those steps, and gives the `Plan`.
"""
