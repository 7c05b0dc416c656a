"""Names that exist nowhere, through the command line and its cache."""

import pytest

BASE = """\
import cutlass.cute as cute

class Base:
    def __init__(self):
        self.stages = 2

    @cute.jit
    def __call__(self, x: cute.Tensor):
        x[0] = self.tile
"""
SUBCLASS = "from pkg.base import Base\n\nclass Wide(Base):\n    tile = 2.0\n"


def test_a_subclass_that_comes_and_goes_is_noticed(project):
    project.write({"pkg/__init__.py": "", "pkg/base.py": BASE})
    fault = [("pkg/base.py", 9, "unknown-attribute")]
    assert project.found() == fault
    project.write({"pkg/more/wide.py": SUBCLASS})
    assert project.found() == project.found("pkg/base.py") == []
    project.write({"pkg/more/wide.py": SUBCLASS.replace("tile", "width")})
    assert project.found() == fault


def test_a_module_that_appears_is_noticed(project):
    project.write({"pkg/__init__.py": "", "pkg/main.py": "import cutlass\nfrom .ops import run\n"})
    assert project.found() == [("pkg/main.py", 2, "unresolved-import")]
    project.write({"pkg/ops.pyi": ""})
    assert project.found() == []


def test_a_sibling_inside_a_package_is_not_the_library_of_its_name(project):
    model = "import triton\nfrom transformers import Config\n"
    project.write({"pkg/models/transformers.py": "", "pkg/models/clip.py": model})
    assert project.found() == [("pkg/models/clip.py", 2, "unresolved-import")]
    project.write({"pkg/__init__.py": ""})
    assert project.found() == []


@pytest.mark.parametrize("dsl", ["cutlass", "tilelang", "triton"])
def test_host_code_counts_if_it_imports_a_kernel_file(project, dsl):
    host = "import kernel\n\n@kernel.tuned\ndef run():\n    return width\n"
    project.write({"host.py": host, "kernel.py": "def tuned(f): return f\n"})
    assert project.found() == []
    project.write({"kernel.py": f"import {dsl}\ndef tuned(f): return f\n"})
    assert project.found() == [("host.py", 5, "undefined-name")]


def test_a_duplicate_parameter_is_a_syntax_error(project):
    project.write({"kernel.py": "import cutlass\n\ndef scale(x, n, x):\n    pass\n"})
    assert project.found() == [("kernel.py", 3, "syntax-error")]
