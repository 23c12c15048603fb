"""Alone in talking to Docker: the policy, streams, events and images."""
