"""Regenerate the API tables in `kcheck/api/data/` by introspecting real releases.

    python scripts/api_tables.py [cute] [tilelang] [--cache DIR] [--python cute==4.9.0=PYTHON]

Run it on Linux after adding a release to `kcheck/releases.py`. It needs `uv` and no GPU. Each
release is installed into a scratch environment, unless `--python` names an interpreter that has
it. With `--cache`, each release's description is kept there and not made again.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from api_merge import load, merge

from kcheck.releases import DISTRIBUTIONS, KNOWN

SCRIPTS = Path(__file__).resolve().parent
DATA = SCRIPTS.parent / "kcheck" / "api" / "data"
PACKAGES = {"cute": "cutlass", "tilelang": "tilelang"}
# Releases whose own requirements admit a version that they cannot import.
PINS = {
    ("tilelang", "0.1.10"): ["apache-tvm-ffi==0.1.11"],
    ("tilelang", "0.1.11"): ["apache-tvm-ffi==0.1.11"],
}


def uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def probe(python: str | Path, dialect: str, release: str, output: Path) -> None:
    ask = f"import importlib.metadata as m; print(m.version({DISTRIBUTIONS[dialect]!r}))"
    installed = subprocess.check_output([python, "-c", ask], text=True).strip()
    if installed != release:
        raise SystemExit(f"{python} has {dialect} {installed}, not {release}")
    command = [python, SCRIPTS / "api_probe.py", PACKAGES[dialect], output]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONHASHSEED": "0"})


def install_and_probe(dialect: str, release: str, output: Path, scratch: Path) -> None:
    """CuTe releases overwrite each other's files, so only TileLang's share an environment."""
    environment = scratch / dialect
    python = environment / "bin" / "python"
    if dialect == "cute" or not python.exists():
        uv("venv", "--clear", "--python", sys.executable, environment)
    requirements = [f"{DISTRIBUTIONS[dialect]}=={release}", *PINS.get((dialect, release), ())]
    uv("pip", "install", "--no-cache", "--python", python, "numpy", *requirements)
    probe(python, dialect, release, output)


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerate the API tables.")
    parser.add_argument("dialects", nargs="*", metavar="DIALECT", default=list(KNOWN))
    parser.add_argument("--cache", type=Path, metavar="DIR")
    parser.add_argument("--python", action="append", default=[], metavar="DIALECT==RELEASE=PYTHON")
    parser.add_argument("--cached-only", action="store_true", help="leave out other releases")
    arguments = parser.parse_args()
    interpreters = dict(item.rsplit("=", 1) for item in arguments.python)
    with tempfile.TemporaryDirectory() as scratch:
        cache = arguments.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        for dialect in arguments.dialects:
            files = {release: cache / f"{dialect}-{release}.json" for release in KNOWN[dialect]}
            for release, output in files.items():
                if output.exists() or arguments.cached_only:
                    continue
                print(f"introspecting {dialect} {release}", flush=True)
                if python := interpreters.get(f"{dialect}=={release}"):
                    probe(python, dialect, release, output)
                else:
                    install_and_probe(dialect, release, output, Path(scratch))
            found = [release for release, output in files.items() if output.exists()]
            text = merge(found, [load(files[release]) for release in found])
            (DATA / f"{dialect}.tsv").write_text(text)


if __name__ == "__main__":
    main()
