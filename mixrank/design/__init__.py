"""From a sample sheet and a question to a model matrix and its contrasts."""
