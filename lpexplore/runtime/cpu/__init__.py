"""The cpu back end: CUDA source compiled for the host, and run with every access checked."""
