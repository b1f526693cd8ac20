"""The cuda back end: compiled by NVRTC, and launched through CuPy."""
