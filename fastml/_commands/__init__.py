"""The `fastml` command."""
