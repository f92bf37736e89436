"""The tables of hits in the arguments of `Reconstructor.reconstruct`."""

from collections.abc import Mapping
from typing import Any

from ._core import InputError
from ._events import MATCHED, Events, labels_of
from ._fields import flatten, is_awkward, unmasked
from ._hdf5 import Group
from ._tables import Reading, aligned, common_counts, offsets_of


def _named_columns(table: Any) -> dict[str, Any] | None:
    """Columns that were given one by one, with Awkward's lists made flat."""
    if not isinstance(table, Mapping):
        return None if table is None else Reading().hits(table, is_matched=True).table()
    given = {name: values for name, values in table.items() if values is not None}
    if not any(is_awkward(values) and values.ndim > 1 for values in given.values()):
        return given
    read = {name: flatten(name, values) for name, values in given.items()}
    offsets = offsets_of(common_counts({name: counts for name, (_, counts) in read.items()}))
    return {name: unmasked(values) for name, (values, _) in read.items()} | {"offsets": offsets}


def tables_of(hits: Any, arguments: dict[str, Any]) -> tuple[list[Any], Group]:
    """The main table, those of `MATCHED` or None, and the events' labels."""
    others = {name: arguments.pop(name, None) for name in MATCHED}
    if hits is None:
        return [_named_columns(table) for table in (arguments, *others.values())], Group()
    reading = Reading(arguments.pop("columns", None), arguments.pop("units", "cm"))
    if arguments:
        raise InputError(f"{next(iter(arguments))} cannot be given beside a table of hits")
    labels = None
    if isinstance(hits, Events):
        if "hits" not in hits and "tpc_clusters" not in hits:
            raise InputError("digits, pages and packed clusters go to sagitta.reconstruct")
        others = {n: hits.get(MATCHED[n]) if part is None else part for n, part in others.items()}
        hits, labels = hits.hits, Group({"id": hits.ids})
    main = reading.hits(hits)
    tables: list[Any] = [main.table()]
    for name, part in others.items():
        rows = None if part is None else reading.hits(part, is_matched=True)
        tables.append(rows and aligned(rows, main, MATCHED[name]).table())
    reading.finish()
    return tables, labels or labels_of(main)
