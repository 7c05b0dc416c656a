"""Record what this interpreter's compiler says of each fixture, in fixtures/DSL/verdicts.json."""

import argparse
import sys
from importlib.metadata import PackageNotFoundError

import fixture_set
from real_compiler import DISTRIBUTIONS, Compiler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dsl", choices=DISTRIBUTIONS)
    parser.add_argument("names", nargs="*", help="only fixtures whose RULE/NAME has one of these")
    parser.add_argument("--new", action="store_true", help="only fixtures with no verdict yet")
    options = parser.parse_args()
    fixtures = [
        fixture
        for fixture in fixture_set.find(options.dsl)
        if not options.names or any(part in fixture.name for part in options.names)
    ]
    if not fixtures:
        sys.exit("no fixture matches")
    try:
        compiler = Compiler(options.dsl)
    except PackageNotFoundError:
        sys.exit(f"{DISTRIBUTIONS[options.dsl]} is not installed for {sys.executable}")
    recorded = fixture_set.load(options.dsl) if options.new else {}
    release, fresh = compiler.release, {}
    with compiler:
        for fixture in fixtures:
            if fixture.applies_to(release) and release not in recorded.get(fixture.name, {}):
                answer = compiler.build(fixture.entry)
                fresh[fixture.name] = answer.verdict
                headline = answer.text.partition("\n")[0][:160] or answer.code
                print(f"{fixture.name:64} {answer.outcome:8} {headline}".rstrip(), flush=True)
    fixture_set.merge(options.dsl, release, fresh)


if __name__ == "__main__":
    main()
