"""The second phase: the severity of each conditional fault, given what its callers pass."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from kcheck.diagnostics.model import Diagnostic, Label
from kcheck.dialects.registry import DIALECTS
from kcheck.engine.stack import with_stack_room
from kcheck.host.callers.finder import CallFinder
from kcheck.host.callers.formula import Attribute, Formula, Given, Parameter, Place
from kcheck.host.callers.references import References
from kcheck.host.callers.search import FEW_FLAGS, Answer, Reach, Search
from kcheck.host.callers.semantics import Vocabulary
from kcheck.limits import Limits
from kcheck.options import Fault, Options, Outcome, Variant
from kcheck.rules import doubts
from kcheck.semantic.project import Project
from kcheck.semantic.reach import mentioning


@with_stack_room
def judge(
    project: Project, path: str, options: Options, faults: Sequence[Fault], files: Sequence[str]
) -> Outcome:
    """The outcome has one diagnostic for each fault."""
    searches: dict[str, tuple[str, ...]] = {}

    def files_with(word: str) -> tuple[str, ...]:
        if word not in searches:
            searches[word] = mentioning(word, files, project.sources)
        return searches[word]

    references, module = References(project, path, files_with), project.module(path)

    @cache
    def search_for(name: str) -> Search:
        dialect = DIALECTS[name]
        assert module
        driver = dialect.driver(project, module, options, dialect.target(options).releases[-1])
        assert driver, "the dialect has found a fault in this module"
        own = (*options.jit_decorators, *options.kernel_decorators)
        vocabulary = Vocabulary(
            dialect.package, driver.ev.semantics, dialect.compilers, dialect.static_tests, own
        )
        return Search(CallFinder(references, module, vocabulary))

    found = tuple(_gravest(fault, search_for(fault.dialect), options.limits) for fault in faults)
    for dialect in {fault.dialect for fault in faults}:
        search_for(dialect).finder.close()
    touched = tuple(sorted(project.touched))
    return Outcome(found, depends_on=touched, searches=tuple(searches.items()))


def _gravest(fault: Fault, search: Search, limits: Limits) -> Diagnostic:
    """The variants with the fewest flags come first, and get the most work."""
    is_note = fault.reported.severity == "note"
    share = limits.callers_of_note if is_note else limits.callers
    search.finder.largest_caller = (
        limits.caller_of_note_statements if is_note else limits.traced_statements
    )
    search.references.files_left = min(share, limits.caller_files)
    best, spare = None, 2 * share
    for variant in sorted(fault.variants, key=lambda one: (_rank(one.diagnostic), one.flags)):
        if best is None or _rank(variant.produced or variant.diagnostic) < _rank(best):
            search.finder.runs_left = given = min(share, spare)
            judged = _judged(variant, search)
            spare -= given - max(search.finder.runs_left, 0)
            best = judged if best is None or _rank(judged) < _rank(best) else best
    return best or fault.reported


def _judged(variant: Variant, search: Search) -> Diagnostic:
    found = variant.diagnostic
    if variant.breaks and search.is_unused(Place(*variant.breaks)):
        note = f"nothing in the project calls `{found.function}`, but it cannot compile"
        return replace(found, notes=(*found.notes, note))
    if not variant.condition:
        return found
    formula = Formula.loads(variant.condition)
    answer = search.answer(formula)
    if answer.reach is Reach.PRODUCED:
        stays = variant.breaks or (variant.needs_call and answer.public)
        return found if stays else _with_call(variant.produced or found, answer)
    if answer.reach is Reach.RULED_OUT:
        return _lowered(found, doubts.ONLY_IN_DEAD_CODE if variant.breaks else doubts.RULED_OUT)
    if type(absent := formula.absent()) is Parameter and search.is_never_none(absent, found.span):
        return _lowered(found, doubts.UNDECLARED_NONE)
    if answer.reach is Reach.UNFOLLOWED and isinstance(absent, Attribute | Given):
        return _lowered(found, doubts.UNSEEN_NONE)
    if min(variant.flags, answer.flags) <= 1:
        return found
    if variant.flags > FEW_FLAGS:
        return _lowered(found, doubts.UNPRODUCED)
    return _lowered(found, doubts.UNFOLLOWED) if answer.reach is Reach.UNFOLLOWED else found


def _with_call(found: Diagnostic, answer: Answer) -> Diagnostic:
    if answer.public:
        note = f"nothing keeps the callers of the public `{answer.public}` from choosing this"
        found = replace(found, notes=(*found.notes, note))
    if answer.call and answer.call not in (found.span, *(label.span for label in found.labels)):
        label = Label(answer.call, "this call produces that specialisation")
        found = replace(found, labels=(label, *found.labels))
    return found


def _lowered(found: Diagnostic, doubt: doubts.Doubt) -> Diagnostic:
    severity, reasons = doubts.weigh(found.severity, [doubt])
    return replace(found, severity=severity, notes=(*found.notes, *reasons))


def _rank(found: Diagnostic) -> int:
    return doubts.SEVERITIES.index(found.severity)
