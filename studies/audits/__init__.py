"""Audits of models on fresh states."""
