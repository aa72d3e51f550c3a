"""Steps of reading R objects."""
