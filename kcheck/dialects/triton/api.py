"""Triton for the API check."""

from kcheck.api.library import Library
from kcheck.api.rules import deprecated_api, unknown_api, unknown_keyword
from kcheck.dialects.triton.capabilities import ABBREVIATIONS, DISTRIBUTION
from kcheck.dialects.triton.forks import is_for_fork

LIBRARY = Library(
    dialect="triton",
    title="Triton",
    package="triton",
    distribution=DISTRIBUTION,
    own_subpackage="language",
    abbreviations=ABBREVIATIONS,
    neighbours=("triton.language", "triton.language.extra.libdevice", "triton"),
    annotation_readers=frozenset(),
    special_uses=lambda site, callee, resolver: (),
    replaced={"triton.language.advance": "use `tl.make_tensor_descriptor`, or add to pointers"},
    static_tests=("constexpr",),
    is_for_fork=is_for_fork,
)

RULES = (
    unknown_api("triton", bad="y = tl.math.tanh(x)\n", good="y = libdevice.tanh(x)\n"),
    unknown_keyword(
        "triton",
        """\
A call passes a keyword that the library's function does not take, such as PyTorch's `dim` for
`axis`. The keywords of a launch are the business of `call-mismatch`.
""",
        bad="best = tl.argmax(logits, dim=0)\n",
        good="best = tl.argmax(logits, axis=0)\n",
    ),
    deprecated_api("triton", "y = tl.view(x, (4, 4))\n", "y = tl.reshape(x, (4, 4))\n"),
)
