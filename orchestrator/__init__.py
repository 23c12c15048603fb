"""The host side of Trialyard."""

__version__ = "0.1.0"
