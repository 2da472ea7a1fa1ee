"""LLVM's text form, as clang 17 and later print it, and what its instructions compute."""
