"""K-means, and what makes it fast."""
