"""New models from a fitted one: edited by hand, or refitted on new rows."""
