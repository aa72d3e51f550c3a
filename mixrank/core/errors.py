"""The error and the warnings that mixrank raises about its input."""


class InputError(ValueError):
    """The input cannot be ranked. The message names the cause and the remedy."""


class MixrankWarning(UserWarning):
    """Base class of mixrank's warnings, for filtering."""


class SetAsideWarning(MixrankWarning):
    """Some genes, samples or groups could not be used."""
