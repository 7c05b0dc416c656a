"""Regenerate the API tables in `kcheck/api/data/` by introspecting real releases.

    python scripts/api_tables.py [cute] [tilelang] [triton] [--cache DIR] [--python DSL==X=PYTHON]

Run it on Linux after adding a release to `kcheck/releases.py`. It needs `uv` and no GPU. Each
release is installed into a scratch environment, unless `--python` names an interpreter that has
it (`cute==4.5.3+cu13` names a second build). With `--cache`, each description is kept there and
not made again. TileLang brings torch, which is large.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from api_merge import merge

from kcheck.dialects.registry import DISTRIBUTIONS, KNOWN, PACKAGES

SCRIPTS = Path(__file__).resolve().parent
DATA = SCRIPTS.parent / "kcheck" / "api" / "data"
# Releases whose own requirements admit a version that they cannot import.
PINS = {
    ("tilelang", "0.1.10"): ["apache-tvm-ffi==0.1.11"],
    ("tilelang", "0.1.11"): ["apache-tvm-ffi==0.1.11"],
}
# With the `cu13` extra these releases replace their Python files too, so both builds are read.
TWO_BUILDS = ("4.4.", "4.5.")


def uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def builds(dialect: str) -> list[str]:
    twice = TWO_BUILDS if dialect == "cute" else ()
    extras = {release: ("", "+cu13")[: 1 + release.startswith(twice)] for release in KNOWN[dialect]}
    return [release + extra for release in extras for extra in extras[release]]


def install(dialect: str, build: str, scratch: Path) -> Path:
    """CuTe releases overwrite each other's files, so each gets a fresh environment."""
    release, _, extra = build.partition("+")
    environment = scratch / dialect
    python = environment / "bin" / "python"
    if dialect == "cute" or not python.exists():
        uv("venv", "--clear", "--python", sys.executable, environment)
    command = ("pip", "install", "--no-cache", "--python", python)
    pins = PINS.get((dialect, release), ())
    uv(*command, "numpy", f"{DISTRIBUTIONS[dialect]}=={release}", *pins)
    if extra:
        uv(*command, f"{DISTRIBUTIONS[dialect]}[{extra}]=={release}")
    return python


def probe(python: str | Path, dialect: str, release: str, output: Path) -> None:
    ask = f"import importlib.metadata as m; print(m.version({DISTRIBUTIONS[dialect]!r}))"
    installed = subprocess.check_output([python, "-c", ask], text=True).strip()
    if installed != release:
        raise SystemExit(f"{python} has {dialect} {installed}, not {release}")
    command = [python, SCRIPTS / "api_probe.py", PACKAGES[dialect], output]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONHASHSEED": "0"})


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerate the API tables.")
    parser.add_argument("dialects", nargs="*", metavar="DIALECT", default=list(KNOWN))
    parser.add_argument("--cache", type=Path, metavar="DIR")
    parser.add_argument("--python", action="append", default=[], metavar="DIALECT==BUILD=PYTHON")
    arguments = parser.parse_args()
    interpreters = dict(item.rsplit("=", 1) for item in arguments.python)
    with tempfile.TemporaryDirectory() as scratch:
        cache = arguments.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        for dialect in arguments.dialects:
            graphs = []
            for build in builds(dialect):
                release = build.partition("+")[0]
                output = cache / f"{dialect}-{build}.json"
                if not output.exists():
                    print(f"introspecting {dialect} {build}", flush=True)
                    python = interpreters.get(f"{dialect}=={build}")
                    probe(
                        python or install(dialect, build, Path(scratch)), dialect, release, output
                    )
                graphs.append((release, json.loads(output.read_text())["nodes"]))
            (DATA / f"{dialect}.tsv").write_text(merge(graphs))


if __name__ == "__main__":
    main()
