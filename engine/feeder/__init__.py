"""Unbalanced distribution feeders: loading, fault sweeps and fault location."""
