"""A trial's own VCS server, the shaped way to it, and the faults on that way."""
