"""Whether a file chooses the compiler's other frontend."""

import re

from kcheck.source.files import Source
from kcheck.source.skimming import code_of

_SELECTION = re.compile(r"compile\s*\[[^]]*FrontendNext|\.\s*enable_pyir\s*\(")


def selects_next_frontend(source: Source) -> bool:
    named = b"FrontendNext" in source.data or b"enable_pyir" in source.data
    return named and bool(_SELECTION.search(code_of(source)))
