"""The device models, a file for each family, and the compiled loop that steps them with the network."""
