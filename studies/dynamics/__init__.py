"""The dynamic data of networks."""
