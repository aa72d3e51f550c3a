"""From a `Study` to `Effects`."""
