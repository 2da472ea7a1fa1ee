"""What stands in for the core of CK: a table of Python functions, and a prelude in C++."""
