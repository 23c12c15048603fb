"""Runs a campaign's trials on the nodes of a Ray cluster. See docs/cluster.md."""
