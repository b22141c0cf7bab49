"""The terms of a linear model, as a user writes them: `age`, `group:age` or `group*age`."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from ..core.errors import InputError

type Term = tuple[str, ...]
"""One column's name for a main effect, or several for their interaction."""

_MAX_INTERACTION_ORDER = 3


def parse_terms(texts: Iterable[str], column_names: Collection[str] = ()) -> list[Term]:
    """Return the distinct terms of `texts`, each of which may list several between commas.

    `a*b` stands for `a`, `b` and `a:b`. Text that is one of `column_names` is not split.
    """

    def split_text(text: str, separator: str) -> list[str]:
        parts = [text] if text in column_names else text.split(separator)
        return [part.strip() for part in parts]

    terms: list[Term] = []
    for item in (item for text in texts for item in split_text(text, ",") if item):
        crossed = [split_text(part, ":") for part in split_text(item, "*")]
        names = [name for part in crossed for name in part]
        if not all(names) or len(names) > _MAX_INTERACTION_ORDER:
            raise InputError(
                f"'{item}' is no term: write a column, or an interaction of up to "
                f"{_MAX_INTERACTION_ORDER} such as group:age."
            )
        terms += [
            tuple(name for part in parts for name in part) for parts in _list_subsets(crossed)
        ]
    return _drop_duplicates(terms)


def add_marginal_terms(terms: Sequence[Term]) -> list[Term]:
    """Return `terms`, followed by the lower-order terms that their interactions need."""
    return _drop_duplicates([*terms, *(subset for term in terms for subset in _list_subsets(term))])


def _list_subsets[T](items: Sequence[T]) -> list[tuple[T, ...]]:
    return [subset for size in range(len(items)) for subset in combinations(items, size + 1)]


def _drop_duplicates(terms: Iterable[Term]) -> list[Term]:
    terms_by_key: dict[Term, Term] = {}
    for term in terms:
        terms_by_key.setdefault(tuple(sorted(term)), term)
    return list(terms_by_key.values())
