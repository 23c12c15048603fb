"""Loading task folders, and building their fixtures."""
