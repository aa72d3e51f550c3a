"""Steps of reading files and result tables."""
