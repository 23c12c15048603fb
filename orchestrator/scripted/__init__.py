"""A provider that follows a script, for rehearsing a pilot at no cost. Its replies are marked as scripted."""
