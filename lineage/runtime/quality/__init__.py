"""Running rules: verdicts, audits, the journal of rejects, and the scorecard."""
