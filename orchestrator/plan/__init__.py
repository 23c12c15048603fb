"""Pure records: the manifest, the schedule and the frozen plan."""
