"""Patterns of personal data and secrets. None matches a date, time, price or version."""

import re

# Every repetition is bounded or possessive, so matching takes linear time on any input.
_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w+/=\s\\]*+(?:-----END [A-Z ]{1,40}-----)?",
    r"(?<![\w-])(?:sk|pk|rk)[-_](?=[\w-]{0,64}[A-Z\d])[\w-]{16,}+",
    r"(?<![\w-])(?:gh[pousr]_|github_pat_|glpat-|hf_(?=\w{0,9}[A-Z])|AIza)[\w-]{20,}+",
    r"(?<![\w-])(?:A[KS]IA[0-9A-Z]{16}|xox[abprs]-[\w-]{10,}+)",
    r"(?<![\w-])eyJ[\w-]{10,}+\.[\w-]{10,}+\.[\w-]++",
    r"(?<=Bearer )(?=[\w.~+/-]{0,64}\d)[\w.~+/-]{20,}+=*+",
    r"(?<=://)[^\s:/@]{1,64}+:[^\s/@]{1,128}+(?=@)",
)
_EMAIL = (r"(?<![\w.+%-])[\w.+%-]{1,64}+@(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}+",)
_ACCOUNT = (
    r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b",
    r"(?<![\w-])\d{3}-\d{2}-\d{4}(?![\w-])",
)
# No checksum is asked for: a card's number with one digit mistyped is still a card's number.
_CARD = (
    r"(?<![\w.])(?<![\da-f]{4}-)(?!0000|19|20)\d{4}"
    r"(?:(?:[ .-]\d{4}){3}(?:[ -]\d{3}(?!\d))?|[ -]\d{6}[ -]\d{4,5})(?!\w)",
    r"(?<![\w.])(?:2[2-7]|[3-6]\d)\d{11,17}(?!\w)",
    r"(?<![\w.])(?!0|1[5-9]|20)\d{16}(?!\w)",
)
_NUMBER_STARTS = r"(?<![\w$€£])(?<![\w][.-])"
_PHONE = (
    r"(?<!\w)\+[1-9](?:[ .()-]{0,2}\d){7,14}(?!\w)",
    _NUMBER_STARTS + r"(?:1[ .-]?)?(?:\(\d{3}\)[ .-]?|\d{3}[.-]|[2-9]\d\d )\d{3}[ .-]\d{4}(?!\w)",
    _NUMBER_STARTS + r"[2-9]\d{9}(?<!0000)(?!\w|\.\d)",
    _NUMBER_STARTS
    + r"(?:0[1-9]\d{0,3}|\(0[1-9]\d{0,3}\))[ -]?\d{3,4}[ -]?\d{3,4}(?<!\b\d{8})(?!\w)",
    _NUMBER_STARTS + r"0[1-9](?:[ .]\d\d){4}(?!\w)",
    r"(?i:(?<=call )|(?<=phone )|(?<=phone: )|(?<=tel: ))\d{3}[ .-]\d{4}(?!\w)",
)
_HOUSE = r"(?<![\w$€£])(?<!\d[.,:])\d{1,5}[A-Za-z]?,? "
_ADDRESS = (
    _HOUSE + r"(?:(?:[A-Z][\w'\u2019]{0,20}+\.?|\d{1,3}(?:st|nd|rd|th)) ){1,3}"
    r"(?:Street|St|Avenue|Ave|Road|Rd|Lane|Ln|Drive|Dr|Boulevard|Blvd|Court|Ct|Terrace|Way|Place"
    r"|Pl|Square|Parkway|Pkwy|Highway|Hwy|Crescent|Close|Circle|Gardens|Plaza)\b",
    _HOUSE + r"(?i:(?:(?!(?:the|a|an|of|on|in|to|and|or|per|for|with|by) )[a-z]{2,20}+ ){1,2}"
    r"(?:street|avenue|road|boulevard))\b(?! (?:address|name|map))",
    _HOUSE + r"(?:[Rr]ue|[Aa]venue|[Bb]oulevard) (?:d[eu]s? )?(?:la )?[A-Z][\w-]{1,30}+",
    r"\b[A-ZÄÖÜ][\w-]{1,30} ?(?:[Ss]tra(?:ße|sse)|[Ss]tr\.|straat|gasse) \d{1,4}[a-z]?\b",
    r"\bP\.? ?O\.? Box \d{1,6}\b",
)
_KINDS = {
    "key": _KEY,
    "email": _EMAIL,
    "account": _ACCOUNT,
    "card": _CARD,
    "phone": _PHONE,
    "address": _ADDRESS,
}

SHAPES = re.compile(
    # Nothing starts inside a word, and saying so first spares trying every shape there.
    r"(?:(?<!\w)|(?=-))(?:"
    + "|".join(f"(?P<{kind}>{'|'.join(shapes)})" for kind, shapes in _KINDS.items())
    + ")"
)
"""A match's `lastgroup` is its kind."""
