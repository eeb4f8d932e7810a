"""The manual in `docs`: its pages as the product serves them, and the parts of it that are generated."""
