"""What a column's name suggests about its values."""

import re
import unicodedata

_THINGS = (
    "row|line|case|record|serial|sample|subject|patient|participant|respondent|customer|client|user|member|employee"
    "|student|person|passenger|account|acct|order|invoice|ticket|policy|loan|claim|contract|transaction|product|item"
    "|reference|ref|tracking|phone|card|listing|session|sr|sl|s|obs|observation"
)
_PATTERNS = {
    "identifier": (
        r"\b(id|uid|uuid|guid|identifier|identificador|cve|clave|folio|sku|ssn|isbn|mrn|imei|barcode)\b"
        rf"|^({_THINGS}) ?(id|key|code|number|num|no|nr|nbr|#|name|names|index)$"
        r"|^(#|no|nr|index|idx|key|row|obs|ref|reference|serial|phone|telephone|account)$"
        r"|\bcode number$"
    ),
    "measure": (
        r"\b(years?|yr|ano|anio|jahr|months?|weeks?|days?|hours?|minutes?|seconds?|time|timestamp|ts|date|age"
        r"|dose|depth|height|weight|length|size|distance|temp|temperature|speed|price|amount|income|salary|score|rank"
        r"|period|edad|level|count|quantity|kg|cm|mm|km|mg)\b|^[xt]( \d+)?$"
    ),
    "date": r"\b(date|fecha|datum|dob|birthday|birthdate)\b",
    "remark": r"\b(comments?|notes?|remarks?|description|text|review|message|comentarios?|observaciones)\b",
    "class": r"\b(class|classes|label|category|type|digit|cluster|species|clase)\b",
    "code": r"\b(zip|zipcode|postcode|postal|fips|plz)\b",
}
_COMPILED = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}


def suggests(name: str, kind: str) -> bool:
    """Whether the name's words (of CustomerID, customer_id or Customer ID alike) point to a kind in `_PATTERNS`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced)).lower()
    return _COMPILED[kind].search(" ".join(re.findall(r"[^\W\d_]+|\d+|#", plain))) is not None
