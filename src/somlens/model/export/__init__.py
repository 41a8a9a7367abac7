"""A model as text that scores rows elsewhere: SQL, or a Python module."""
