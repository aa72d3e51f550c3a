"""R objects from Python, through rpy2. `mixrank.rank` takes them as they are."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anndata import AnnData

    from mixrank.results.ranking import Ranking
    from mixrank.results.rankings import Rankings

__all__ = ["read_rds", "to_anndata", "to_r"]

# The R package imports this one and has no rpy2, so each function imports what it needs.


def read_rds(path: str | os.PathLike[str]) -> Any:
    """The R object in an .rds file. Like a pickle, such a file can run code: read only trusted ones."""
    from mixrank.readers.r import session

    return session.read_rds(path)


def to_anndata(container: Any) -> AnnData:
    """Copy an ExpressionSet, a SummarizedExperiment or a SingleCellExperiment into an AnnData.

    The first assay becomes `X` and the others layers; a sparse one stays sparse. Reduced dimensions go
    to `obsm`, PCA as "X_pca".
    """
    from mixrank.readers.r import containers, session

    return containers.whole_anndata(session.fetch("extract_container", container))


def to_r(ranking: Ranking | Rankings) -> Any:
    """A result as the R package has it: the DataFrame of `mixRank()`, or the list of `mixRankMany()`."""
    from mixrank.r.result_frame import ranking_parts, rankings_parts
    from mixrank.readers.r import session
    from mixrank.results.rankings import Rankings

    if isinstance(ranking, Rankings):
        return session.call("rankings_list", rankings_parts(ranking))
    return session.call("ranking_frame", ranking_parts(ranking))
