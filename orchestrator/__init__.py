"""The host side of Trialyard."""

__version__ = "0.2.0"
