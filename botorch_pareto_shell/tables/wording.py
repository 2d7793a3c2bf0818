"""Numbers as the terminal and the report show them. Light enough for ``--help`` to import."""

#: The most rows that a table for people lists.
MOST_ROWS = 400


def short(cell: object) -> str:
    """A number to three digits or to the unit, and anything else as it is."""
    if not isinstance(cell, float):
        return str(cell)
    return "" if cell != cell else f"{cell:.0f}" if 100 <= abs(cell) < 1e7 else f"{cell:.3g}"


def chance(p: float) -> str:
    """A probability, without the digits of one that is next to nothing."""
    return "<0.001" if p < 0.001 else short(p)


def interval(value: object, low: object, high: object, gap: str = " ") -> str:
    """``12.3 (10 to 14.5)``, or nothing without a value."""
    return short(value) and f"{short(value)}{gap}({short(low)} to {short(high)})"


def amount(money: float) -> str:
    """``1,250`` or ``12.5``, with all the digits that a price has."""
    return f"{money:,.10g}"


def batch_cost(cost: float, spent: float, funds: float | None) -> str:
    """A batch's total, and what it leaves after all that was ``spent`` before."""
    if funds is None:
        return f"These rows cost {amount(cost)}."
    left = max(0.0, round(funds - spent - cost, 9))
    return f"These rows cost {amount(cost)}, which leaves {amount(left)} of {amount(funds)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
