import pytest

OLD = "cute.make_fragment"
PROBE = 'hasattr(cute, "make_fragment")'
EVERY = "4.5.3:4.6.0"


@pytest.mark.parametrize(
    "code",
    [
        f"if {PROBE}: {OLD}",
        f"if cutlass.const_expr(flag and {PROBE}): {OLD}",
        f"x = new if not {PROBE} else {OLD}",
        f"{PROBE} and {OLD}",
        f"if getattr(cute, 'make_fragment', None) is not None: {OLD}",
        f"if 'make_fragment' in dir(cute): {OLD}",
        f"if not hasattr(cutlass, 'Vector') or other: pass\nif {PROBE}: {OLD}",
        f"HAS = {PROBE}\ndef f():\n  if HAS: {OLD}",
        f"def has(): return {PROBE}\nif has(): {OLD}",
        f"def has(name): return hasattr(cute, name)\nif has('make_fragment'): {OLD}",
        f"class A:\n def __init__(self): self.old = {PROBE}\n def f(self):\n  if self.old: {OLD}",
        f"def f():\n  if not {PROBE}: return\n  {OLD}",
        f"def f():\n  if a:\n    if not {PROBE}: return\n  {OLD}",
        f"assert {PROBE}\n{OLD}",
        f"def require():\n  if not {PROBE}: raise E\nrequire()\n{OLD}",
        f"def old(): {OLD}\nuse = old if {PROBE} else new",
        f"if Version(cutlass.__version__) < Version('4.6'): {OLD}",
        f"V = tuple(map(int, version('nvidia-cutlass-dsl').split('.')))\nif V < (4, 6): {OLD}",
        f"try: {OLD}\nexcept AttributeError: pass",
        f"try: {OLD}\nexcept (KeyError, Exception): pass",
        "try: from cutlass.cute import make_fragment\nexcept ImportError: pass",
        f"try:\n  {OLD}\n  HAS = True\nexcept AttributeError:\n  HAS = False\nif HAS: {OLD}",
        f"try: from cutlass.cute.arch import mapa\nexcept ImportError: mapa = None\nif mapa: {OLD}",
        f"try: cute.arch.mapa\nexcept AttributeError: pass\nelse: {OLD}",
        f"def f():\n  try: cute.arch.mapa\n  except AttributeError: return\n  {OLD}",
        f"with contextlib.suppress(AttributeError): {OLD}",
        f"with pytest.raises(AttributeError): {OLD}",
        f"@pytest.mark.skipif(not {PROBE})\ndef test(): {OLD}",
        f"if typing.TYPE_CHECKING: {OLD}",
        f"if False: {OLD}",
        "def f(): cute.from_the_future\nif cutlass.CUDA_VERSION.major > 13: f()",
        f"def prepare():\n  if not {PROBE}: raise E\nprepare()\n{OLD}",
        f"needs = pytest.mark.skipif(not {PROBE})\n@needs\ndef test(): {OLD}",
        f"from typing import TYPE_CHECKING as HINTS\nif HINTS: {OLD}",
        f"class A:\n old={PROBE}\nclass B(A):\n def f(this):\n  if this.old: {OLD}",
        "try: cute.make_layout(1, new=2)\nexcept TypeError: pass",
        "if 'new' in inspect.signature(cute.make_layout).parameters: cute.make_layout(1, new=2)",
    ],
)
def test_guarded(check, code):
    assert check(code, cute=EVERY) == []


@pytest.mark.parametrize(
    "code",
    [
        f"if not {PROBE}: {OLD}",
        f"if {PROBE}: pass\n{OLD}",
        f"if hasattr(cute, 'make_layout'): {OLD}",
        f"if hasattr(other, 'bias') and has_bias: {OLD}",
        f"DEBUG = False\nif DEBUG: {OLD}",
        f"def old(): {OLD}\nif {PROBE}: old()\nold()",
        f"if Version(cutlass.__version__) >= Version('4.6'): {OLD}",
        f"import torch\nif torch.__version__ < '3': {OLD}",
        f"try: {OLD}\nexcept KeyError: pass",
        f"try: {OLD}\nexcept Exception: raise",
        f"try:\n  def f(): {OLD}\nexcept AttributeError: pass",
        f"try:\n import cutlass\n HAS = True\nexcept ImportError:\n HAS = False\nif HAS: {OLD}",
        f"if backend == 'cutlass' and find_spec('cutlass') and is_cutlass_available(): {OLD}",
        "def f(): cute.make_layuot\ntry: f()\nexcept Exception: log()",
        f"if self.sm_version > 90 and conversion: {OLD}",
        "def f(): cute.make_layuot\nif dsl_version > (5, 0): f()",
        f"if not typing.TYPE_CHECKING: {OLD}",
        f"def f(n):\n  old_api = n > 1\n  if old_api: {OLD}",
        f"def old(): {OLD}\ndef g(old):\n  if {PROBE}: old()",
        f"def f(cutlass_type):\n  if cutlass_type is cutlass.Int8: return\n  {OLD}",
        f"A = B\nB = A\nif A: {OLD}",
        "if cutlass.CUDA_VERSION.major < 13: raise E\ncute.make_layuot",
    ],
)
def test_not_guarded(check, code):
    assert [d.severity for d in check(code, cute=EVERY)] == ["error"]


@pytest.mark.parametrize(
    "code",
    [
        f"from other import is_old_cutlass\nif is_old_cutlass(): {OLD}",
        f"def f(old_api):\n  if old_api: {OLD}",
        "def f(): cute.from_the_future\nif dsl_version > (5, 0): f()",
    ],
)
def test_a_guess_from_a_name_gives_a_note(check, code):
    (found,) = check(code, cute=EVERY)
    assert found.severity == "note"
    assert found.notes[-1].startswith("going by its names")


def test_a_flag_from_another_module(check):
    files = {"compat.py": f"import cutlass.cute as cute\nOLD = {PROBE}"}
    code = f"import compat\nfrom compat import OLD\nif OLD: {OLD}\nif not compat.OLD: {OLD}"
    assert [d.line for d in check(code, files=files)] == [5]


@pytest.mark.parametrize(
    "patch",
    [
        f"{OLD} = new",
        "import cutlass.cute as c\nc.other, c.make_fragment = 1, 2",
        "setattr(cute, 'make_fragment', new)",
        "for name in names: setattr(cute, name, new)",
        "cute.__dict__.update(extra)",
        "vars(cute)[name] = new",
        "def patch(module): module.make_fragment = new",
        "cutlass.cute = mine",
        "(\n  cute.make_fragment  # the old name\n) = new",
        "alias = cute\nfor name in names: setattr(\n  # each\n  alias, name, new)",
    ],
)
@pytest.mark.parametrize("where", ["pkg/main.py", "pkg/__init__.py", "pkg/compat/deep.py"])
def test_patched(check, patch, where):
    files = {"pkg/__init__.py": "", "pkg/compat/__init__.py": "from . import deep"}
    files[where] = f"import cutlass\nimport cutlass.cute as cute\n{patch}\n"
    code = files.get("pkg/main.py", "") + f"from . import compat\ncutlass.{OLD}"
    assert check(code, files=files, name="pkg/main.py") == []


@pytest.mark.parametrize(
    "patch",
    [
        "cute.other = new",
        "cute.arch.make_fragment = new",
        "class A:\n def f(this): this.make_fragment = 1",
        "# cute.make_fragment = new\n'cute.make_fragment = new'",
        "vars(cute)[name]",
    ],
)
def test_other_patches_explain_nothing(check, patch):
    assert len(check(f"{patch}\n{OLD}")) == 1


def test_a_patch_in_a_module_that_is_not_imported_does_not_count(check):
    assert len(check(OLD, files={"compat.py": f"import cutlass.cute as cute\n{OLD} = 1"})) == 1


def test_an_import_in_a_string_brings_no_patch(check):
    files = {"compat.py": f"import cutlass.cute as cute\n{OLD} = 1"}
    assert len(check(f'"""\nimport compat\n"""\n{OLD}', files=files)) == 1


def test_a_comment_is_no_stand_in_for_an_attribute(check):
    assert len(check("s = cutlass.utils.SmemAllocator()\ns.mine  # s.mine = 1")) == 1


def test_a_module_or_function_may_be_supplied(check):
    assert check("sys.modules['cutlass.extra'] = mine\nfrom cutlass.extra import thing") == []
    assert check("cute.make_layout = mine\ncute.make_layout(1, extra=2)") == []


def test_a_flag_that_says_the_work_is_done_guards_nothing(check):
    code = f"""
    READY = False
    def prepare():
        global READY
        if READY: return
        try:
            import cutlass.cute as cute
            READY = True
        except ImportError:
            return
        {OLD}
    """
    assert [found.rule for found in check(code, header="")] == ["unknown-api"]


def test_a_check_of_an_object_that_the_release_picks_refuses_no_release(check):
    code = f"""
    def run(task):
        queue = task.loop.queue if {PROBE} else task.queue
        assert isinstance(queue, Packed)
        {OLD}
    """
    assert [found.rule for found in check(code)].count("unknown-api") == 1
