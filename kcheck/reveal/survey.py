"""Runs a file's entry points, and those of its callers, for the staging of that file."""

from collections.abc import Sequence
from contextlib import suppress

from kcheck.dialects.registry import DIALECTS
from kcheck.engine.stack import with_stack_room
from kcheck.reveal.model import Function, Staging
from kcheck.reveal.observer import Observer, extent
from kcheck.reveal.sightings import Sightings, place_of
from kcheck.runner.results import Task
from kcheck.runner.run import Progress, Run
from kcheck.source.files import SourceError


def survey(
    run: Run, path: str, callers: Sequence[Task], progress: Progress | None = None
) -> Staging:
    """For the newest release of each target. Raises `SourceError` if `path` does not parse."""
    sightings = Sightings(path)
    _observe(run, path, sightings)
    done, total = 0, sum(caller.size for caller in callers)
    for caller in callers:
        with suppress(SourceError):
            _observe(run, caller.path, sightings)
        run.examiner.tidy()
        done += caller.size
        if progress:
            progress(done, total)
    return sightings.staging()


@with_stack_room
def _observe(run: Run, path: str, sightings: Sightings) -> None:
    options = run.options(path)
    project = run.examiner.analyzer.project(options)
    if (module := project.module(path)) is None:
        return
    for dialect in DIALECTS.values():
        driver = dialect.driver(project, module, options, dialect.target(options).releases[-1])
        if driver is None:
            continue
        observer = Observer(driver, sightings)
        driver.ev.single_step(observer)
        driver.collect = observer.settle
        driver.trace_all()
        for definition in driver.staged if path == sightings.path else ():
            node = definition.node
            function = Function(
                definition.name, extent(module, node), node not in driver.incomplete
            )
            sightings.functions[place_of(node)] = function
