"""Turn typed words into the lists, numbers and objects that the library takes."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mixrank
from mixrank.cli.arguments import number_or_text
from mixrank.core.errors import InputError


def library_options(options: dict[str, Any]) -> dict[str, Any]:
    converters: dict[str, Callable[[Any], Any]] = {
        "covariates": listed,
        "groups": listed,
        "contrast": _contrast,
        "contrasts": _contrasts,
        "proportions": _proportions,
        "prior": _prior,
    }
    options = {name: converters[name](w) if name in converters else w for name, w in options.items()}
    for name in ("group", "block", "within"):
        if "," in options.get(name, "") and "samples" not in options:
            options[name] = [label.strip() or None for label in options[name].split(",")]
    return options


def listed(words: list[str]) -> list[str]:
    """A list typed with spaces, or as one word with commas."""
    return [word.strip() for word in words[0].split(",")] if len(words) == 1 else words


def studies(words: list[str]) -> dict[str, str]:
    """Paths by the name given as NAME=FILE, or else by the file's name; by the path, where that repeats."""
    stems = [Path(word.removesuffix(".gz")).stem for word in words]
    named = {}
    for word, stem in zip(words, stems, strict=True):
        name, equals, path = word.partition("=")
        if not equals or Path(word).exists():
            name, path = stem if stems.count(stem) == 1 else word, word
        if name in named:
            raise InputError(f"Two studies are named {name!r}. Give each once, as NAME=FILE.")
        named[name] = path
    return named


def _contrast(words: list[str]) -> Any:
    words = listed(words)
    weights = list(map(number_or_text, words))
    if all(isinstance(weight, float) for weight in weights):
        return weights
    return _weights(words[0]) if len(words) == 1 else tuple(words)


def _contrasts(words: list[str]) -> Any:
    if len(words) == 1 and Path(words[0]).expanduser().is_file():
        from mixrank.readers.files.load import load

        return load(words[0], matrix=True)
    named = {}
    for word in words:
        name, _, contrast = (part.strip() for part in word.partition("="))
        if name in named:
            raise InputError(f"Two contrasts are named {name!r}. Give each its own name.")
        named[name] = _contrast([contrast or name])
    return named


def _weights(text: str) -> dict[str, float]:
    """The weights in a sum such as "(a + b) / 2 - c". Backticks keep a name with such signs together."""
    import numpy as np

    pieces = [piece.strip() for piece in re.findall(r"`[^`]*`|[-+*/()]|[^-+*/()`]+", text) if piece.strip()]
    names = list(dict.fromkeys(p for p in pieces if p not in "+-*/()" and isinstance(number_or_text(p), str)))

    def value(node: ast.AST) -> Any:
        """A number, or a weight for each name."""
        match node:
            case ast.Constant(number):
                return float(number)  # type: ignore[arg-type]
            case ast.Name(place):
                return np.eye(len(names))[int(place[1:])]
            case ast.UnaryOp(sign, operand):
                return -value(operand) if isinstance(sign, ast.USub) else value(operand)
            case ast.BinOp(left, operator, right):
                a, b = value(left), value(right)
                match operator, np.ndim(a), np.ndim(b):
                    case (ast.Add(), 1, 1) | (ast.Sub(), 1, 1):
                        return a + b if isinstance(operator, ast.Add) else a - b
                    case (ast.Mult(), 0, _) | (ast.Mult(), _, 0):
                        return a * b
                    case ast.Div(), _, 0:
                        return a * (1 / b)
        raise SyntaxError

    code = " ".join(f"x{names.index(piece)}" if piece in names else piece for piece in pieces)
    try:
        weights = value(ast.parse(code, mode="eval").body).tolist()
    except (SyntaxError, AttributeError, ZeroDivisionError, RecursionError):
        raise InputError(
            f'{text!r} is no weighted sum of coefficients, such as "(a + b) / 2 - c". Put a name that is a '
            "number, or that holds a sign or brackets, between backticks."
        ) from None
    return dict(zip((name.strip("`") for name in names), weights, strict=True))


def _proportions(words: list[str]) -> Any:
    values = tuple(map(number_or_text, listed(words)))
    return values[0] if len(values) == 1 else values


def _prior(word: str) -> str | mixrank.MixturePrior:
    from mixrank.priors.catalogue import MODELS

    if word.lower() in MODELS:
        return word.lower()
    if not Path(word).expanduser().exists():
        raise InputError(f"`prior` must be {', '.join(MODELS)} or a file from `save_prior`; got {word!r}.")
    return mixrank.MixturePrior.load(word)
