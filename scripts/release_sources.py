"""The Python files of a DSL's release, taken from its wheels. Nothing is installed or run."""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from packaging.requirements import Requirement


def unpacked(distribution: str, release: str, package: str, cache: Path) -> Path:
    """A folder in `cache` that holds the package. It is filled if it is not there."""
    folder = cache / f"{package}-{release}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            partial, names = Path(scratch, "files"), [distribution]
            for name in names:
                with zipfile.ZipFile(_download(name, release, Path(scratch))) as wheel:
                    _extract(wheel, package, partial)
                    names += (part for part in _parts(wheel, distribution) if part not in names)
            shutil.move(partial, folder)
    return folder


def _download(name: str, release: str, scratch: Path) -> Path:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-cache-dir"]
    command += ["--only-binary", ":all:", "--dest", str(scratch / name), f"{name}=={release}"]
    subprocess.run(command, check=True)
    return next((scratch / name).glob("*.whl"))


def _extract(wheel: zipfile.ZipFile, package: str, folder: Path) -> None:
    for name in wheel.namelist():
        if below := re.search(rf"(?:^|_packages/)({package}(?:/\w+)+\.py)$", name):
            path = folder / below[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(wheel.read(name))


def _parts(wheel: zipfile.ZipFile, distribution: str) -> list[str]:
    """The wheels that a distribution is split into, but for those of one CUDA's binaries."""
    metadata = next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
    lines = re.findall(r"^Requires-Dist: (.*)", wheel.read(metadata).decode(), re.MULTILINE)
    needed = [each.name for each in map(Requirement, lines) if not each.marker]
    return [n for n in needed if n.startswith(f"{distribution}-") and not re.search(r"cu\d+$", n)]
