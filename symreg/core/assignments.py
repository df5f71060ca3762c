"""Options that are typed as a=1,b=2."""

import re
from collections.abc import Iterable

from symreg.core.errors import OptionError, quote


def assignments_in(option: str, texts: Iterable[str]) -> dict[str, str]:
    """The values stay text. A comma with no = after it belongs to a value, as in W=k,p."""
    found = {}
    for text in filter(str.strip, texts):
        for item in re.split(r",(?=[^,]*=)", text):
            name, equals, value = item.rpartition("=")
            if not (name.strip() and equals and value.strip()):
                raise OptionError(f"{option} takes name=value, not {quote(item)}.")
            found[name.strip().strip("`")] = value.strip()
    return found
