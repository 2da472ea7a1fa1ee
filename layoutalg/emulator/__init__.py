"""Runs LLVM IR for all threads at once, in NumPy, and finds its faults. It knows nothing of CK."""
