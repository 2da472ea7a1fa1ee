"""The compiler driver: from a HIP source file to LLVM text, with no ROCm and no GPU."""
