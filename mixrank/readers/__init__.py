"""From any input to a `Study` or `Effects`."""
