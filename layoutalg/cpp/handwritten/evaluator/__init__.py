"""Running the compile-time subset of C++."""
