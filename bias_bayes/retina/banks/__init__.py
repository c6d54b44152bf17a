"""The detectors that a retina can have: the `Bank` interface, and one module for each bank."""
