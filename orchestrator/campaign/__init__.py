"""Freezing a plan, admission, and the run loop."""
