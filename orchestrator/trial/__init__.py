"""One trial's life."""
