"""Spark's filters in Meander's filter language."""

import datetime
import decimal
import math
from typing import Any

from pyspark.sql import datasource

_COMPARISONS = {
    datasource.EqualTo: "=",
    datasource.GreaterThan: ">",
    datasource.GreaterThanOrEqual: ">=",
    datasource.LessThan: "<",
    datasource.LessThanOrEqual: "<=",
}
_PATTERNS = {
    datasource.StringStartsWith: "{}%",
    datasource.StringEndsWith: "%{}",
    datasource.StringContains: "%{}%",
}


def _literal(value: object) -> str | None:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return repr(value)
    if isinstance(value, decimal.Decimal):
        return f"{value:f}"
    if isinstance(value, datetime.date):
        return f"'{value.isoformat()}'"
    # Spark turns bytes that are not UTF-8 into U+FFFD.
    if isinstance(value, str) and not {"\0", "\ufffd"} & set(value):
        return "'" + value.replace("'", "''") + "'"
    return None


def translate(condition: Any) -> str | None:
    """A filter with exactly the same meaning, nulls included, or None."""
    kind = type(condition)
    if kind is datasource.Not:
        inner = translate(condition.child)
        return inner and f"NOT ({inner})"
    path = getattr(condition, "attribute", ())
    column = ".".join('"' + name.replace('"', '""') + '"' for name in path)
    if kind in (datasource.IsNull, datasource.IsNotNull):
        return f"{column} IS {'NULL' if kind is datasource.IsNull else 'NOT NULL'}"
    if kind is datasource.In:
        values = [text for text in map(_literal, condition.value) if text]
        is_whole = values and len(values) == len(condition.value)
        return f"{column} IN ({', '.join(values)})" if is_whole else None
    if kind in _PATTERNS and not set("%_\\") & set(condition.value):
        pattern = _literal(_PATTERNS[kind].format(condition.value))
        return pattern and f"{column} LIKE {pattern}"
    value = _literal(getattr(condition, "value", None))
    if kind is datasource.EqualNullSafe:
        return value and f"({column} = {value} AND {column} IS NOT NULL)"
    return value and f"{column} {_COMPARISONS[kind]} {value}" if kind in _COMPARISONS else None
