"""From arrays and a formula to errors, a verdict and a tolerance."""
