"""Checking a launch that was read from C++: by proof where it can be lifted, and by running it."""
