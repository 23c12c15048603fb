"""The journal: event types, durable append, recovery, the fold, and the blobs that events name."""
