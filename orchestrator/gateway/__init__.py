"""The model gateway: tokens, provider dialects, metering and the budget. Keys never leave it."""
