"""Columns that wrap each sample's name in the same text, as "LFQ intensity s1" and "bam/s1.sorted.bam" do."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mixrank.core.errors import InputError
from mixrank.core.labels import listing

Words = tuple[str, ...]

_WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    """The text around the samples' names; empty if there is none."""
    samples: dict[int, str]
    """The sample that each of its columns holds, by position."""
    before: Words
    after: Words

    def fits(self, column: str) -> bool:
        """Whether a column is named alike, though perhaps for a sample that the sheet lacks."""
        shape = _shape(_words(column))
        end = len(shape) - len(self.after)
        return (
            end > len(self.before) and shape[: len(self.before)] == self.before and shape[end:] == self.after
        )


class _Hit(NamedTuple):
    column: int
    sample: str
    before: Words
    after: Words


def find_families(columns: Sequence[str], samples: Iterable[str]) -> list[Family]:
    """The families that hold two samples or more, the largest first."""
    samples = list(dict.fromkeys(samples))
    found = _families(columns, samples, samples) or _by_letters(columns, samples)
    if (stems := _file_stems(samples)) != samples:
        found += _families(columns, stems, samples)
    # Other text on both sides may be what tells two studies apart, as in liver_s1 and brain_s1.
    if (cores := _without_shared(stems)) != stems:
        found += [family for family in _families(columns, cores, samples) if not family.name]
    if all(sample.isdecimal() for sample in samples):  # Some numbers turn up in any names.
        found = [family for family in found if len(family.samples) == len(samples)]
    distinct: dict[object, Family] = {}
    for family in found:
        distinct.setdefault(tuple(family.samples.items()), family)
    return sorted(distinct.values(), key=lambda family: (-len(family.samples), min(family.samples)))


def choose_family(families: list[Family], wanted: str | None) -> Family | None:
    """The family that `wanted` names, if any; or else the only one that holds most of the samples."""
    best = set(families[0].samples.values())
    rivals = [family for family in families if 2 * len(best & set(family.samples.values())) > len(best)]
    if wanted is not None:
        words = _words(wanted)
        exact = [family for family in families if _words(family.name) == words]
        rivals = exact[:1] or [family for family in rivals if _contains(_words(family.name), words)]
    if len(rivals) > 1:
        raise InputError(
            f"Each sample has several columns: {listing([family.name for family in rivals], 12)}. Say which "
            "to use, with `columns=`."
        )
    return rivals[0] if rivals else None


def named_like(columns: Sequence[str], wanted: str) -> list[bool]:
    """Which columns have these words at their start or their end, and a sample's name besides."""
    words = _words(wanted)
    n = len(words)
    return [len(own) > n and words in (own[:n], own[-n:]) for own in map(_words, columns)]


def most_alike(columns: Sequence[str], n_samples: int) -> Sequence[str]:
    """The columns that are likeliest to be samples, for a message: the most that begin or end alike."""
    alike = defaultdict(list)
    for column in columns:
        if shape := _shape(_words(column)):
            alike["first", shape[0]].append(column)
            alike["last", shape[-1]].append(column)
    largest = max(reversed(alike.values()), key=len, default=[])
    return largest if len(largest) >= n_samples else columns[-n_samples:]


def _families(columns: Sequence[str], spellings: list[str], samples: list[str]) -> list[Family]:
    by_words = dict(zip(map(_words, spellings), samples, strict=True))
    if len(by_words) < len(samples):  # Such names as CD4+ and CD4- differ by more than their words.
        return []
    shaped = defaultdict(list)
    for hit in _hits(columns, by_words):
        shaped[_shape(hit.before), _shape(hit.after)].append(hit)
    families = []
    for shape, hits in shaped.items():
        # Numbers may differ within a family, as in "[2] s2.raw", unless they tell two families apart.
        numbered = len({hit.sample for hit in hits}) < len(hits)
        parts = defaultdict(list)
        for hit in hits:
            parts[numbered and (hit.before, hit.after)].append(hit)
        for part in parts.values():
            members = {hit.column: hit.sample for hit in part}
            if len(set(members.values())) == len(part) > 1:
                families.append(Family(_name(columns[part[0].column], part), members, *shape))
    return families


def _by_letters(columns: Sequence[str], samples: list[str]) -> list[Family]:
    """Where words do not tell, the very same letters around every sample's name do."""
    if len(samples) < 2:
        return []
    positions = {column.lower(): at for at, column in enumerate(columns)}
    families = []
    for column in columns:
        # A number that runs on, as s1 does in s10, is another name.
        found = re.search(rf"(?!(?<=\d)\d){re.escape(samples[0])}(?!(?<=\d)\d)", column, re.IGNORECASE)
        if found:
            before, after = column[: found.start()], column[found.end() :]
            members = {positions.get((before + sample + after).lower(), -1): sample for sample in samples}
            if -1 not in members and len(members) == len(samples):
                name = " ... ".join(filter(None, (part.strip(" ._-/") for part in (before, after))))
                families.append(Family(name, members, _shape(_words(before)), _shape(_words(after))))
    return families


def _hits(columns: Sequence[str], samples: dict[Words, str]) -> Iterator[_Hit]:
    lengths = {len(words) for words in samples} - {0}
    for column, words in enumerate(map(_words, columns)):
        spans = [
            (a, a + n) for n in lengths for a in range(len(words) - n + 1) if words[a : a + n] in samples
        ]
        spans = [(a, b) for a, b in spans if not any(c <= a and b <= d and d - c > b - a for c, d in spans)]
        for start, stop in spans:
            name, around = words[start:stop], list(words)
            for a, b in spans:  # A path may say the name twice, as in s1/s1.bam.
                if words[a:b] == name and not name[0].isdecimal():
                    around[a:b] = ["*", *[""] * (b - a - 1)]
            before, after = (tuple(filter(None, part)) for part in (around[:start], around[stop:]))
            yield _Hit(column, samples[name], before, after)


def _name(column: str, hits: list[_Hit]) -> str:
    """The text of a family's first column that all its columns share."""
    found = list(_WORD.finditer(column))
    before, after = hits[0].before, hits[0].after
    shared = [len(set(words)) == 1 for words in zip(*(hit.before + hit.after for hit in hits), strict=True)]
    kept = [same and word != "*" for same, word in zip(shared, before + after, strict=True)]
    lead = next((at for at, keep in enumerate(kept[: len(before)]) if not keep), len(before))
    trail = next((at for at, keep in enumerate(kept[len(before) :][::-1]) if not keep), len(after))
    parts = [column[found[0].start() : found[lead - 1].end()]] if lead else []
    parts += [column[found[-trail].start() :]] if trail else []
    return " ... ".join(parts) or column * bool(before or after)


def _file_stems(samples: list[str]) -> list[str]:
    """Names of files without their folders and the ending that they share."""
    stems = [re.split(r"[/\\]", sample)[-1] for sample in samples]
    if len(set(stems)) < len(samples):  # The folders name them, as in s1/quant.sf.
        return samples
    ending = _shared_end(stems)
    extension = re.search(r"[\W_].*(?<=\.)[A-Za-z]\w*$", ending)
    return [stem.removesuffix(extension[0]) for stem in stems] if extension else stems


def _without_shared(samples: list[str]) -> list[str]:
    start = re.sub(r"[^\W_]*$", "", _shared_start(samples))
    end = re.sub(r"^[^\W_]*", "", _shared_end(samples))
    return [sample.removeprefix(start).removesuffix(end) for sample in samples]


def _shared_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071


def _shared_end(texts: list[str]) -> str:
    return _shared_start([text[::-1] for text in texts])[::-1]


def _words(text: str) -> Words:
    return tuple(
        word.lstrip("0") or "0" if word.isdecimal() else word.casefold() for word in _WORD.findall(text)
    )


def _shape(words: Words) -> Words:
    return tuple("#" if word.isdecimal() else word for word in words)


def _contains(words: Words, part: Words) -> bool:
    return any(words[at : at + len(part)] == part for at in range(len(words)))
