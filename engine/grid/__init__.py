"""The balanced network model, its readers, its contingencies and its diagram."""
