"""What the R package calls. Arguments and results are packed as in `wire`."""

from __future__ import annotations

import os
import warnings
from typing import Any

import numpy as np
import pandas as pd

import mixrank
from mixrank.core.column_names import COLUMNS
from mixrank.core.labels import listing
from mixrank.r.r_terms import in_r_terms
from mixrank.r.result_frame import from_state, ranking_parts, rankings_parts
from mixrank.readers.r import wire
from mixrank.readers.r.extracted import r_options, translate
from mixrank.readers.r.wire import plain


def r_files() -> list[str]:
    """The R code that the package runs on its side of the bridge."""
    return sorted(map(str, wire.R_FOLDER.glob("*.R")))


def serve(request: wire.Node) -> wire.Node:
    """Answer one request. Errors and warnings go back as values, for R to raise as its own."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", mixrank.MixrankWarning)
        try:
            job, arguments = wire.unpack(request)
            answer = {"value": _JOBS[plain(job)](**arguments)}
        except (ValueError, TypeError, OSError) as error:
            answer = {"error": {"class": "InputError", "message": in_r_terms(str(error))}}
        except ImportError as error:
            answer = {"error": {"class": "ImportError", "message": str(error)}}
    raised = [
        {"class": warning.category.__name__, "message": in_r_terms(str(warning.message))}
        for warning in caught
    ]
    return wire.pack(answer | {"warnings": raised or None})


def _rank(extracted: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    data, options = _translated(extracted)
    return ranking_parts(mixrank.rank(data, **options, **_settings(settings)))


def _rank_many(extracted: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    data, options = _translated(extracted, many=True)
    return rankings_parts(mixrank.rank_many(data, **options, **_settings(settings)))


def _rank_studies(studies: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """R reads a call's options anew for each study, since a factor's levels or a design may differ."""
    read: dict[str, Any] = {}
    for name, study in studies.items():
        try:
            if "state" in study:
                read[name] = from_state(study["state"])
            else:
                data, options = _translated(study)
                read[name] = mixrank.estimate_effects(data, **options)
        except mixrank.InputError as error:
            raise mixrank.InputError(f"Study {name!r}: {error}") from None
    return rankings_parts(mixrank.rank_many(read, **_settings(settings)))


def _translated(extracted: dict[str, Any], *, many: bool = False) -> tuple[Any, dict[str, Any]]:
    parts, options = extracted["data"], r_options(extracted)
    if isinstance(parts.get("value"), np.ndarray):
        parts["value"] = _path(parts["value"])
    # An R formula is matched with the samples, so any files must be open first.
    if isinstance(options.get("design"), dict):
        from mixrank.readers.files.load import load, load_samples

        if isinstance(parts.get("value"), str):
            parts["value"] = load(parts["value"], sheet=options.pop("sheet", None), matrix=True)
        if isinstance(options.get("samples"), str):
            options["samples"] = load_samples(options["samples"])
    return translate(parts, options, {}, many=many)


def _settings(settings: Any) -> dict[str, Any]:
    """The arguments that are not NULL, so that every default is Python's."""
    given = {name: value for name, value in dict(plain(settings)).items() if value is not None}
    if isinstance(prior := given.get("prior"), dict):
        try:
            given["prior"] = mixrank.MixturePrior.from_dict(prior)
        except TypeError:
            raise mixrank.InputError(
                "A prior is a list of `weights`, `means` and `sds`, such as metadata(result)$prior; "
                f"this one has {listing(prior)}."
            ) from None
    return given


def _ask(state: dict[str, Any], name: Any, arguments: Any) -> Any:
    """Any method or property of a stored result."""
    answer = getattr(from_state(state), plain(name))
    if callable(answer):
        answer = answer(**_settings(arguments))
    if isinstance(answer, mixrank.Ranking):
        return ranking_parts(answer)
    if isinstance(answer, pd.DataFrame):
        # Other tables use some of the same names in a sense of their own.
        descriptions = [COLUMNS.get(column, "") for column in answer] if "lfsr" in answer else None
        return {"table": answer.set_axis(answer.index.astype(object)), "descriptions": descriptions}
    return answer


def _save(state: dict[str, Any], rows: Any, path: Any) -> None:
    from mixrank.results.export import write_table

    result = from_state(state)
    if rows is None:
        result.save(_path(path))
    else:
        assert isinstance(result, mixrank.Ranking)
        write_table(result.table.iloc[rows - 1], _path(path), by=result.by, direction=result.direction)


def _plot(state: dict[str, Any], name: Any, options: Any, path: Any, inches: Any) -> None:
    from matplotlib import pyplot

    from mixrank.core.atomic import replacing

    result = from_state(state)
    with pyplot.ioff():
        axes = _plot_named(plain(name), isinstance(result, mixrank.Rankings))(result, **_settings(options))
    figure = np.ravel(axes)[0].figure
    try:
        if inches is not None:
            figure.set_size_inches(inches)
        with replacing(_path(path)) as temporary:
            figure.savefig(temporary, format=temporary.suffix[1:], dpi=200)
    finally:
        pyplot.close(figure)


def _plot_named(name: Any, many: bool) -> Any:
    """As with match.arg(), a name's beginning will do, and no name means the first."""
    of_many = ["effects_heatmap", "sharing"]
    names = (
        of_many
        if many
        else sorted({*mixrank.pl.__all__} - {*of_many}, key=lambda one: (one != "top_genes", one))
    )
    found = [one for one in names if one.startswith(str(name))] if name is not None else names[:1]
    if len(found) != 1:
        raise mixrank.InputError(f"`type` must be one of {listing(names, 20)}; got {name!r}.")
    return getattr(mixrank.pl, found[0])


def _report(state: dict[str, Any], path: Any, options: Any) -> None:
    from mixrank.report import write_report

    write_report(from_state(state), _path(path), **_settings(options))


def _path(vector: Any) -> str:
    # Inside an R in the C locale, Python takes the file system for ASCII.
    return os.fsdecode(plain(vector).encode())


_JOBS: dict[str, Any] = {
    job.__name__[1:]: job for job in (_rank, _rank_many, _rank_studies, _ask, _save, _plot, _report)
}
