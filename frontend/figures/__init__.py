"""Plotly figures, as plain JSON."""
