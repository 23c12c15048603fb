"""Pure: state in, summary out. Statistics and renderers."""
