"""Each column's role and treatment, and the features that follow from them."""
