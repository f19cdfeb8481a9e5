"""The words that anonymisers leave in a header in place of an identifier."""

import re

FILLER = (
    r"anon\w*|unknown|none|null|n|a|na|no|id|name|patient|removed|redacted|de|(de)?identified|test|dummy|default|x+|0+"
)


def is_placeholder(text: str) -> bool:
    """Whether a header's value identifies nobody: it is empty, or made of words such as ANONYMOUS, N/A and 000."""
    return all(re.fullmatch(FILLER, part) for part in re.findall(r"\d+|[^\W\d_]+", text.casefold()))
