"""Measurements for the notebooks that a sweep cannot express, as charts and tables."""
