"""The containment drill and oracle qualification."""
