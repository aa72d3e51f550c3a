"""Steps of reading single cells."""
