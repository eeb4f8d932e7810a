"""Compiled power flow, continuation and modal analysis."""
