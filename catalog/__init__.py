"""Workflows, subjects and example campaigns. No agent image holds any of it."""
