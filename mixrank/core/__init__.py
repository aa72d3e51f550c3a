"""The types that every stage shares, and what they need. Nothing here imports another stage."""
