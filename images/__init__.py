"""Dockerfiles, and the code that runs in every container: the supervisor and its framing."""
