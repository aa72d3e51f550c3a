"""Steps of the linear fit."""
