"""Steps of matching samples, and of choosing the scale and the design."""
