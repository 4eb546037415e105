"""Whether a new type holds every value of an old one."""

from lineage.model import DataType

_INTEGER_DIGITS = {"smallint": 5, "integer": 10, "bigint": 19}
_WIDER = {
    "smallint": ("integer", "bigint", "real", "double precision"),
    "integer": ("bigint", "double precision"),
    "real": ("double precision",),
}
_FRACTION_DIGITS = (6,)


def is_widening(old: DataType, new: DataType) -> bool:
    """
    >>> is_widening(DataType("numeric", (10, 2)), DataType("numeric", (10, 3)))
    False
    """
    if old.element and new.element:
        return is_widening(old.element, new.element)
    if old.is_text and new.is_text:
        if new.name == "char" and old.name != "char":
            return False  # pads its values
        return not new.sizes or (bool(old.sizes) and new.sizes >= old.sizes)
    if new.name == "numeric" and (old.name == "numeric" or old.is_integer):
        sizes = (_INTEGER_DIGITS[old.name],) if old.is_integer else old.sizes
        return not new.sizes or (bool(sizes) and _holds(_digits(new.sizes), _digits(sizes)))
    if old.name == new.name and old.name in ("time", "timestamp", "timestamptz"):
        return (new.sizes or _FRACTION_DIGITS) >= (old.sizes or _FRACTION_DIGITS)
    return new.name in _WIDER.get(old.name, ())


def _digits(sizes: tuple[int, ...]) -> tuple[int, int]:
    """Before and after the decimal point."""
    precision, scale = (*sizes, 0)[:2]
    return precision - scale, scale


def _holds(new: tuple[int, int], old: tuple[int, int]) -> bool:
    return new[0] >= old[0] and new[1] >= old[1]
