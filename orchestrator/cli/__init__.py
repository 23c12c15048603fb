"""The commands. Alone in printing, exiting and reading the environment.

Commands import what they need when they run, which keeps `--help` and completion quick.
"""
