"""A recipe run into one frozen model, which can be applied, saved and loaded."""
