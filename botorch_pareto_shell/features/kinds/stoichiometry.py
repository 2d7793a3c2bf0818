"""Reads a chemical formula, as chemists and metallurgists write one, into amounts of elements."""

import re
from collections.abc import Mapping

#: The symbols up to curium, by atomic number. Later ones, such as "No", are more often words.
ELEMENTS = re.findall(
    "[A-Z][a-z]?",
    "HHeLiBeBCNOFNeNaMgAlSiPSClArKCaScTiVCrMnFeCoNiCuZnGaGeAsSeBrKrRbSrYZrNbMoTcRuRhPdAgCdInSnSb"
    "TeIXeCsBaLaCePrNdPmSmEuGdTbDyHoErTmYbLuHfTaWReOsIrPtAuHgTlPbBiPoAtRnFrRaAcThPaUNpPuAmCm",
)
#: Abbreviations for ligands and linkers. "OAc" is acetate, and not an oxide of actinium.
GROUPS = {
    "OAc": "C2H3O2",
    "OPiv": "C5H9O2",
    "OTf": "CF3SO3",
    "acac": "C5H7O2",
    "tBu": "C4H9",
    "iPr": "C3H7",
    "Me": "CH3",
    "Et": "C2H5",
    "Bu": "C4H9",
    "Ph": "C6H5",
    "BDC": "C8H4O4",
    "BTC": "C9H3O6",
}
#: The organic cations of halide perovskites, which count only beside a halogen.
CATIONS = {"MA": "CH6N", "FA": "CH5N2", "GA": "CH6N3", "EA": "C2H8N", "BA": "C4H12N"}
CATIONS |= {"PEA": "C8H12N", "DMA": "C2H8N"}
Amounts = dict[str, float]

_SYMBOLS = frozenset(ELEMENTS)
_DECIMAL = r"(?:\d++(?:\.\d*+)?+|\.\d++)"
# The slash of La2/3 makes a fraction. Those of Si3N4/20SiC and Al2O3/5TiO2 part a mixture.
_BELOW = r"(?<=\d/)(?<!O\d/)(?:[2-9]|12)(?![\d.%])"
_COUNT = rf"(?:\d/{_BELOW}|{_DECIMAL})"
# The A of a cation is not that of a symbol: BAs is boron arsenide.
_NAME = rf"{'|'.join(GROUPS)}|(?:{'|'.join(CATIONS)})(?![a-z])|[A-Z][a-z]?"
_TOKEN = re.compile(rf"([(\[{{])|({_NAME}|[)\]}}])({_COUNT})?|(.)")
_PLAIN = re.compile(rf"(?:[A-Z][a-z]?{_DECIMAL}?)+")
_HALOGEN = re.compile(r"I(?![nr])|Br|Cl")
_BASIS = re.compile(r"\(?(?:(wt|mass|at|mol)\.? ?%|%)\)?")
# A phase before the formula, and after it a state or a small unknown amount, as in O3-δ.
_TRIMMINGS = re.compile(r"^[\u03b1-\u03c9]-|\((?:s|l|g|aq)\)$|[-+±] ?[δdxy](?![a-z])")
# CuSO4.5H2O, where the full stop is no decimal point.
_HYDRATE = re.compile(r"(?:(?<!(?<![\d.])0)\.|(?<=[\w)]) (?=\d))(?=(?:\d*|\d\.\d+) ?H2O$)")
_EXPONENT = re.compile(rf"{_DECIMAL}e-\d+")
_SHARE_IN_BRACKETS = re.compile(rf" ?\(({_DECIMAL}) ?%?\)")
_PERCENTAGES = re.compile(rf"(?:[A-Z][a-z]? ?{_DECIMAL} ?% ?)+")
_SHARES_FIRST = re.compile(rf"(?:{_DECIMAL} ?%? ?[A-Z][a-z]? ?){{2,}}%?")
# Titanium's alloys are written without their hyphens too.
_TITANIUM = re.compile(r"Ti(?:[1-3]?\d(?:\.\d)?(?:Al|V|Nb|Zr|Mo|Sn|Ta|Cr|Fe)){2,}")
# A dopant of no stated amount, as in ZnO:Al or Y2O3:Eu3+, is taken as 1%.
_DOPANT = re.compile(r"^([^:]+[A-Z][^:]*): ?([A-Z][a-z]?)(?:\d?\+)?$")
_PUNCTUATION = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("*\u2022\u2219\u22c5\u30fb", "·")
    | {"\u2044": "/", "_": None}
)
_BETWEEN_PARTS = re.compile(rf"[-+,;@]|/(?!{_BELOW})|:(?= ?(?:[A-Z]|[\d.]+%))")
_SHARE_FIRST = re.compile(rf"({_DECIMAL})? ?%? ?(.+)")
_SHARE_LAST = re.compile(rf"(.+?) ?[ :=] ?({_DECIMAL}) ?%?")


def parse_formula(
    text: str, masses: Mapping[str, float] | None = None, by_weight: bool = False
) -> Amounts | None:
    """The atomic fractions in a formula, a hydrate, an alloy or a mixture, or None if it is none.

    Args:
        text: Such as ``Ba(CdAs)2``, ``CuSO4·5H2O``, ``Ti-6Al-4V`` or ``70SiO2-30Na2O``, with
            plain digits for subscripts.
        masses: The atomic masses, to convert shares by weight. Without them none is converted.
        by_weight: Whether shares are by weight where the text does not say.
    """
    text = re.sub("OAc|AcO", "(C2H3O2)", text)  # Acetate, and no oxide of actinium.
    if _TITANIUM.fullmatch(text):
        text = re.sub(r"(?<=[A-Za-z])(?=\d)", "-", text)
    try:
        if _PLAIN.fullmatch(text) and not by_weight and not text.endswith("H2O"):
            amounts = _compound(text)
        else:
            amounts = _material(text, masses, by_weight)
    except ValueError:
        return None
    total = sum(amounts.values())
    if not 0 < total < float("inf"):
        return None
    return {symbol: amount / total for symbol, amount in amounts.items() if amount}


def _material(text: str, masses: Mapping[str, float] | None, by_weight: bool) -> Amounts:
    text = _DOPANT.sub(r"\1:1% \2", _TRIMMINGS.sub("", text.translate(_PUNCTUATION)))
    bases = set(_BASIS.findall(text))
    text = _separated(_BASIS.sub("%", text).strip())
    cells = [cell.strip() for cell in _BETWEEN_PARTS.split(text)]
    parts = [_part(cell, len(cells) > 1) for cell in cells]
    shares = [share for share, _ in parts if share is not None]
    is_alloy = all(list(amounts.values()) == [1] for _, amounts in parts)
    has_balance = 0 < len(shares) < len(parts)
    # By custom Ti-6Al-4V is by weight, and Ti90Al6V4 by atoms.
    by_weight |= is_alloy and has_balance
    by_weight = bool(bases & {"wt", "mass"}) or (by_weight and not bases & {"at", "mol"})
    rest = 1.0
    if has_balance:
        whole = 1 if sum(shares) < 1 and not is_alloy and not bases else 100
        rest = (whole - sum(shares)) / (len(parts) - len(shares))
        if rest < 0:
            raise ValueError(text)
    atoms = sum(amount for _, amounts in parts for amount in amounts.values())
    if not shares and by_weight and (0.95 < atoms < 1.05 or 95 < atoms < 105):  # Fe70Ni30 (wt%)
        parts = [(amount, {symbol: 1.0}) for _, each in parts for symbol, amount in each.items()]
    total: Amounts = {}
    for share, amounts in parts:
        mass = sum(masses[s] * n for s, n in amounts.items()) if by_weight and masses else 1.0
        _add(total, amounts, (rest if share is None else share) / (mass or 1.0))
    return total


def _separated(text: str) -> str:
    """The text with a separator between its parts, where the writer has left it out."""
    text = _EXPONENT.sub(lambda match: f"{float(match[0]):.20f}", text)
    text = _HYDRATE.sub("·", text, count=1)
    if len(_SHARE_IN_BRACKETS.findall(text)) > 1:  # SiO2(70)Na2O(30)
        return _SHARE_IN_BRACKETS.sub(r" \1,", text).replace(",-", ",").rstrip(", %")
    if _PERCENTAGES.fullmatch(text):  # Fe 70% Cr 30%
        return text.replace("%", "")
    if _SHARES_FIRST.fullmatch(text):  # 70Fe30Ni
        return re.sub(r"(?<=[A-Za-z])(?= ?\d)", "-", text)
    return re.sub(rf"(?<=[\w)]) (?={_DECIMAL}[A-Z])", "-", text)  # 70SiO2 30Na2O


def _part(text: str, is_one_of_several: bool) -> tuple[float | None, Amounts]:
    """The share, if it has one, and the elements of one part of a mixture."""
    if is_one_of_several and (match := _SHARE_LAST.fullmatch(text)):
        return float(match[2]), _compound(match[1])
    if "·" in text:
        total: Amounts = {}
        for share, amounts in (_part(piece.strip(), False) for piece in text.split("·")):
            _add(total, amounts, 1.0 if share is None else share)
        return None, total
    if (match := _SHARE_FIRST.fullmatch(text)) is None:
        raise ValueError(text)
    return float(match[1]) if match[1] else None, _compound(match[2].removesuffix("%"))


def _compound(text: str) -> Amounts:
    """The elements of a formula with brackets, such as ``K4[Fe(CN)6]``."""
    stack: list[Amounts] = [{}]
    for opening, name, count, other in _TOKEN.findall(text.replace(" ", "")):
        above, _, below = count.partition("/")
        times = float(above or 1) / float(below or 1)
        if name in _SYMBOLS:
            stack[-1][name] = stack[-1].get(name, 0.0) + times
        elif opening:
            stack.append({})
        elif name in GROUPS or (name in CATIONS and _HALOGEN.search(text)):
            _add(stack[-1], _compound(GROUPS.get(name) or CATIONS[name]), times)
        elif not other and name in ")]}" and len(stack) > 1:
            inner = stack.pop()
            _add(stack[-1], inner, times)
        else:
            raise ValueError(text)
    if len(stack) > 1 or not stack[0]:
        raise ValueError(text)
    return stack[0]


def _add(total: Amounts, amounts: Amounts, times: float) -> None:
    for symbol, amount in amounts.items():
        total[symbol] = total.get(symbol, 0.0) + times * amount
