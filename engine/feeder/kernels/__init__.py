"""The compiled loops of the fault sweep."""
