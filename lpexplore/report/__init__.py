"""Running notebooks headless, what they record, and what changed between two runs."""
