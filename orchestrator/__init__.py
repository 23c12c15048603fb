"""The host side of Trialyard."""

__version__ = "0.3.1"
