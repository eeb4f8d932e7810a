"""Compiled loops that several learners share."""
