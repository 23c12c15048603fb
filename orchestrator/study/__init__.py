"""Studies in which people do the tasks."""
