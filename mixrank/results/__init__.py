"""Rankings: their tables, words and stored forms."""
