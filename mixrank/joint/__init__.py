"""The joint model of several comparisons. docs/joint-model.md explains it."""
