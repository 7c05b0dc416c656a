"""The rules about names and options that a release does not have."""

from kcheck.diagnostics.rule import Rule

_GUARDS = """
Names come from tables made by introspecting each known release; nothing is reported when the
target is a release that kcheck does not know. With a range of releases, the message says which
ones are affected. When no release is named, a word that some other release has is a warning.

Code that allows for the difference is left alone: a test with `hasattr`, `getattr` or the
version (also through a flag, a helper or an early return), a `try` that handles the error,
`TYPE_CHECKING`, and names that the project adds to the library in a module that the file imports.
Where only a name suggests such a test, as with a parameter `is_old_api`, the finding is a note.
"""

_UNKNOWN_API = (
    """\
A module, function, class, method or enum member is misspelt, or is not in the target release.
Python finds out only when it runs the line, so inside a kernel the error waits for the first
specialisation that takes that branch.
"""
    + _GUARDS
)

_DEPRECATED_API = """\
The release warns that a name or a keyword will go. It does so only for the lines that a compile
reaches, and Python hides many such warnings. `--select deprecated-api` lists every use.

The tables are read from the warnings in each release's source. Those that depend on the type of an
argument, or on how many there are, are not in them. A use behind a test of the release is left
alone.

The fix is offered where the new name is the same object or takes the same arguments, and every
release of the target has it.
"""


def deprecated_api(dialect: str, bad: str, good: str, fixable: bool = False) -> Rule:
    summary = "A name or keyword that the target release warns about"
    return Rule(
        "deprecated-api", dialect, "note", summary, _DEPRECATED_API, bad, good, fixable=fixable
    )


def unknown_api(dialect: str, bad: str, good: str, fixable: bool = False) -> Rule:
    summary = "A name that the target release does not have"
    return Rule(
        "unknown-api", dialect, "error", summary, _UNKNOWN_API, bad=bad, good=good, fixable=fixable
    )


def unknown_keyword(dialect: str, why: str, bad: str, good: str) -> Rule:
    summary = "A keyword or option that the target release does not accept"
    return Rule("unknown-keyword", dialect, "error", summary, why + _GUARDS, bad=bad, good=good)
