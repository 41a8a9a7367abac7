"""A table written back as it was typed, with its results."""
