"""What the R package calls. Arguments and results are packed as in `wire`."""

from __future__ import annotations

import os
import warnings
from typing import Any

import numpy as np

import mixrank
from mixrank.core.labels import listing
from mixrank.r.result_frame import ranking_from_state, ranking_parts
from mixrank.readers.r import wire
from mixrank.readers.r.extracted import extracted_effects
from mixrank.readers.r.wire import plain


def serve(request: wire.Node) -> wire.Node:
    """Answer one request. Errors and warnings go back as values, for R to raise as its own."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", mixrank.MixrankWarning)
        try:
            job, arguments = wire.unpack(request)
            answer = {"value": _JOBS[plain(job)](**arguments)}
        except (ValueError, TypeError, OSError) as error:
            answer = {"error": {"class": "InputError", "message": str(error)}}
        except ImportError as error:
            answer = {"error": {"class": "ImportError", "message": str(error)}}
    raised = [{"class": warning.category.__name__, "message": str(warning.message)} for warning in caught]
    return wire.pack(answer | {"warnings": raised or None})


def _rank(extracted: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    settings = plain(settings)
    if isinstance(settings["prior"], dict):
        try:
            settings["prior"] = mixrank.MixturePrior.from_dict(settings["prior"])
        except TypeError:
            raise mixrank.InputError(
                "A prior is a list of `weights`, `means` and `sds`, such as metadata(result)$prior; "
                f"this one has {listing(settings['prior'])}."
            ) from None
    return ranking_parts(mixrank.rank(extracted_effects(extracted, {}), **settings))


def _rerank(state: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    return ranking_parts(ranking_from_state(state).rerank(**plain(settings)))


def _plot(state: dict[str, Any], name: Any, options: Any, path: Any, inches: Any) -> None:
    from matplotlib import pyplot

    from mixrank.core.atomic import replacing

    with pyplot.ioff():
        axes = getattr(mixrank.pl, plain(name))(ranking_from_state(state), **dict(plain(options)))
    figure = np.ravel(axes)[0].figure
    try:
        if inches is not None:
            figure.set_size_inches(inches)
        with replacing(_path(path)) as temporary:
            figure.savefig(temporary, format=temporary.suffix[1:], dpi=200)
    finally:
        pyplot.close(figure)


def _report(state: dict[str, Any], path: Any) -> None:
    from mixrank.report import write_report

    write_report(ranking_from_state(state), _path(path))


def _path(vector: Any) -> str:
    # Inside an R in the C locale, Python takes the file system for ASCII.
    return os.fsdecode(plain(vector).encode())


_JOBS: dict[str, Any] = {"rank": _rank, "rerank": _rerank, "plot": _plot, "report": _report}
