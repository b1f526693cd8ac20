"""What goes wrong in kernels, as changes to a formula's graph."""
