"""Text to sqlglot trees. Start with `parser`."""
