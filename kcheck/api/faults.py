"""Judges one use against one release."""

from typing import Literal, NamedTuple

from kcheck.api.reference import Absent, Found, Reference, follow
from kcheck.api.table import Entry, table
from kcheck.api.uses import HOLE, KeywordUse, NameUse, OptionUse, StringUse, Use
from kcheck.api.words import accepted_keywords
from kcheck.support.spelling import is_slip

Kind = Literal["name", "keyword", "string", "compile", "pass-config"]


class Fault(NamedTuple):
    """A word that a release does not know. Releases that agree on `key` have the same fault."""

    kind: Kind
    word: str
    candidates: frozenset[str]
    """The words that it would know there."""
    error: str | None
    """The exception that is raised, or None if the word is dropped in silence."""
    subject: Reference
    """What a project would have to patch to make the use right."""
    sure: bool = True
    """False where the judgement rests on an annotation."""

    @property
    def key(self) -> tuple[str, Reference]:
        return self.word, self.subject


def dialect_of(use: Use) -> str:
    if isinstance(use, OptionUse):
        return "cute" if use.kind == "compile" else "tilelang"
    reference = use.reference if isinstance(use, NameUse) else use.callee
    return "cute" if isinstance(reference, str) else reference.dialect


def judge(use: Use, release: str) -> list[Fault] | None:
    """The faults of a use. None where it is not known to be right either."""
    if isinstance(use, NameUse):
        return _name(use, release)
    if isinstance(use, OptionUse):
        return _options(use, release)
    if isinstance(use.callee, str):
        assert isinstance(use, KeywordUse)
        return _special_keyword(use, use.callee, release)
    found = follow(use.callee, release)
    if not isinstance(found, Found) or found.instance:
        return None
    if isinstance(use, StringUse):
        return _string(use, found.entry, release)
    return _keyword(use, use.callee, found, release)


def _name(use: NameUse, release: str) -> list[Fault] | None:
    end = follow(use.reference, release)
    if not isinstance(end, Absent):
        return []
    if end.position < use.first:
        return None
    known, owner = table(use.reference.dialect), end.owner.entry
    if end.position < use.reference.modules:
        error, candidates = "ModuleNotFoundError", known.submodules(owner, release)
    else:
        imported = type(use.site.node).__name__ == "alias"
        error = "ImportError" if imported else "AttributeError"
        candidates = known.attributes(owner, release)
    subject = use.reference.prefix(end.position + 1)
    word = subject.segments[-1]
    return [Fault("name", word, frozenset(candidates), error, subject, end.owner.exact)]


def _keyword(use: KeywordUse, callee: Reference, found: Found, release: str) -> list[Fault] | None:
    keywords = accepted_keywords(callee.dialect, found.entry, release)
    if keywords is None:
        return None
    if use.keyword in keywords.names:
        return []
    # An override, or the code behind `**kwargs`, may take more: only a clear slip is reported.
    if not (keywords.strict and found.exact) and (
        use.keyword in table(callee.dialect).words or not is_slip(use.keyword, keywords.names)
    ):
        return None
    error = "TypeError" if keywords.strict else None
    return [Fault("keyword", use.keyword, keywords.names - {"self"}, error, callee, found.exact)]


def _special_keyword(use: KeywordUse, callee: str, release: str) -> list[Fault]:
    known = table("cute")
    accepted = known.choices("cutlass", release)[callee]
    if use.keyword in accepted:
        return []
    subject = Reference("cutlass.range" if callee == "range" else "cutlass.LaunchConfig")
    entry = known.lookup(subject.dotted, release)
    # A `range` without a signature of its own is never called, so nothing sees the keyword.
    checked = callee == "launch" or (entry and _has_keywords(entry))
    return [
        Fault(
            "keyword", use.keyword, frozenset(accepted), "TypeError" if checked else None, subject
        )
    ]


def _has_keywords(entry: Entry) -> bool:
    return any(parameter.kind == "keyword-only" for parameter in entry.parameters or ())


def _string(use: StringUse, entry: Entry, release: str) -> list[Fault] | None:
    parameter = use.parameter
    if isinstance(parameter, int):
        positional = [p.name for p in entry.parameters or () if p.kind.startswith("positional")]
        parameter = positional[parameter] if parameter < len(positional) else ""
    accepted = table(use.callee.dialect).choices(entry.name, release).get(parameter)
    if accepted is None or not use.value:
        return None
    if use.value in accepted:
        return []
    return [Fault("string", use.value, frozenset(accepted), "ValueError", use.callee)]


def _options(use: OptionUse, release: str) -> list[Fault]:
    if use.kind == "pass-config":
        keys = table("tilelang").choices("tilelang", release)["pass-config"]
        subject = Reference("tilelang.PassConfigKey")
        unknown = [word for word in use.words if word not in keys]
        return [Fault(use.kind, word, frozenset(keys), "Exception", subject) for word in unknown]
    subject = Reference("cutlass.cute.compile")
    if use.words == ("option",):
        return [Fault("keyword", "option", frozenset({"options"}), "Exception", subject)]
    spelt = table("cute").choices("cutlass", release)["compile"]
    takes_value = {flag.rstrip("="): flag.endswith("=") for flag in spelt}
    faults, is_value = [], False
    for word in use.words:
        flag = word.partition("=")[0].partition(",")[0]
        # A flag may be cut short while it stays unambiguous.
        meant = [flag] if flag in takes_value else [f for f in takes_value if f.startswith(flag)]
        if flag.startswith("--") and not (meant or is_value or HOLE in flag):
            faults.append(Fault(use.kind, flag, frozenset(takes_value), "Exception", subject))
        wants_value = word == HOLE or any(takes_value[f] for f in meant if flag)
        is_value = wants_value and flag == word and not is_value
    return faults
