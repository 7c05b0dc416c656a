"""The rules about names and options that a release does not have."""

from kcheck.diagnostics.rule import Rule

_GUARDS = """
Names come from tables made by introspecting each known release; nothing is reported when the
target is a release that kcheck does not know. With a range of releases, the message says which
ones are affected. When no release is named, a word that some other release has is a warning.

Code that allows for the difference is left alone: a test with `hasattr`, `getattr` or the
version (also through a flag, a helper or an early return), a `try` that handles the error,
`TYPE_CHECKING`, and names that the project adds to the library in a module that the file imports.
"""

_UNKNOWN_API = (
    """\
A module, function, class, method or enum member is misspelt, or is not in the target release.
Python finds out only when it runs the line, so inside a kernel the error waits for the first
specialisation that takes that branch.
"""
    + _GUARDS
)

RULES: tuple[Rule, ...] = (
    Rule(
        "unknown-api",
        "cute",
        "error",
        "A name that the target release does not have",
        _UNKNOWN_API,
        bad="regs = cute.make_fragment(4, cutlass.Float32)  # removed in 4.6.0\n",
        good="regs = cute.make_rmem_tensor(4, cutlass.Float32)\n",
        fixable=True,
    ),
    Rule(
        "unknown-api",
        "tilelang",
        "error",
        "A name that the target release does not have",
        _UNKNOWN_API,
        bad='tile = T.alloc_share((64, 64), "float16")\n',
        good='tile = T.alloc_shared((64, 64), "float16")\n',
    ),
    Rule(
        "unknown-keyword",
        "cute",
        "error",
        "A keyword or option that the target release does not accept",
        """\
A call passes a keyword that the library's function does not take, or a string outside the set
that it accepts. This covers `.launch(...)`, `cutlass.range` and the flags in
`cute.compile(..., options=...)`.

Some calls can drop an unknown keyword without a word: `cutlass.range` before 4.9.0, and those that
pass theirs on to an atom, such as `cute.make_copy_atom` and `cute.copy`. There the finding is a
warning.
"""
        + _GUARDS,
        bad="scale(x).launch(grid=(1, 1, 1), blocks=(128, 1, 1))\n",
        good="scale(x).launch(grid=(1, 1, 1), block=(128, 1, 1))\n",
    ),
    Rule(
        "unknown-keyword",
        "tilelang",
        "error",
        "A keyword or option that the target release does not accept",
        """\
A call passes a keyword that the library's function does not take, a string outside the set that
it accepts, or a key in `pass_configs` that is not registered. From 0.1.15 each backend's
`Kernel` has keywords of its own: the CPU's has no `threads`.
"""
        + _GUARDS,
        bad="for k in T.Pipelined(8, stages=2):\n    ...\n",
        good="for k in T.Pipelined(8, num_stages=2):\n    ...\n",
    ),
)
