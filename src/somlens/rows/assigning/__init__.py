"""Finding each row's nearest prototype again and again, while the prototypes move."""
