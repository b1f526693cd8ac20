"""Compile, cache and launch CUDA kernels, on a GPU or on the host."""
