"""A methods paragraph for a paper, and the works that it cites."""

from __future__ import annotations

from mixrank import __version__
from mixrank.core.comparison import Comparison
from mixrank.core.steps import Step
from mixrank.core.steps.modelling import NOMA, STEPHENS
from mixrank.results import summary
from mixrank.results.ranking import Ranking

_SCORES = {
    "pm": "the posterior mean of their effect (Noma et al. 2010)",
    "rpm": "the posterior mean of their rank (Noma et al. 2010)",
    "tpp": "their tail-area posterior probability for the top {k:,} (Noma et al. 2010)",
    "top_prob": "their posterior probability of being in the top {k:,}",
    "ppde": "their posterior probability of being differential",
    "svalue": "the sureness of their sign",
}
_DIRECTIONS = {"both": "for change in either direction", "up": "for increase", "down": "for decrease"}


def methods_paragraph(ranking: Ranking, *, hide_samples: bool = False) -> str:
    """Say what was done to this input under this prior, and nothing that was not."""
    comparison, fit = ranking.effects.comparison, ranking.fit
    named = any(step.names_samples and step.methods() for step in summary.steps_of(ranking))
    sentences = [
        f"Genes were ranked by empirical Bayes with mixrank {__version__}.",
        *_input(comparison),
        *(step.methods() for step in _told((*comparison.steps, *fit.data.steps), hide_samples)),
        summary.set_aside_sentence(ranking),
        fit.model.methods(fit.prior),
        *(step.methods() for step in _told(fit.steps, hide_samples)),
        f"The {len(fit.data.genes):,} genes were ordered, {_DIRECTIONS[ranking.direction]}, by "
        f"{_SCORES[ranking.by].format(k=ranking.k)}.",
        "Intervals of effects (95%) and of ranks (90%) are posterior intervals. Genes were called confident "
        f"up to an expected false sign rate of {summary.FALSE_SIGN_RATE:.0%} ({STEPHENS}).",
        "Steps that name samples are left out of this account." if hide_samples and named else "",
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def references(ranking: Ranking, *, hide_samples: bool = False) -> list[str]:
    """The works that the paragraph cites."""
    steps = _told(summary.steps_of(ranking), hide_samples)
    works = {STEPHENS, *ranking.fit.model.cites(), *(work for step in steps for work in step.cites())}
    if ranking.by in ("pm", "rpm", "tpp"):
        works.add(NOMA)
    return sorted(work.reference for work in works)


def _told(steps: tuple[Step, ...], hide_samples: bool) -> list[Step]:
    return [step for step in steps if not (hide_samples and step.names_samples)]


def _input(comparison: Comparison) -> list[str]:
    effects = f"Effects for {comparison.label}" if comparison.label else "Effects"
    design = f", with the design {comparison.design}" if comparison.design else ""
    scale = f"The scale of effects was {comparison.units}." if comparison.units else ""
    return [f"{effects} came from {comparison.source}{design}.", scale]
