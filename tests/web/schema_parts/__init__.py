"""Each module's `make(caller, network, study)` creates one of its objects, and returns values by start of path."""
