"""From a model to the statements that build it."""
