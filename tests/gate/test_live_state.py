"""Programs whose live state is not what their source says. The analyzer goes by the live state."""

import gc
import importlib
import linecache
import os
import sys

import pytest

import kcheck
from kcheck import guard
from tests.gate.watch import accepted, blocked, gated
from tests.guard.lab import HEAD, isolated, load, write

FAULT = "early-exit"
HELPERS = f"""{HEAD}@cute.jit
def faulty(x):
    if x > 0:
        return


@cute.jit
def sound(x):
    cute.printf(x)


"""


def entry(body, indent=0, head="entry(x: cutlass.Int32)"):
    lines = ["@cute.jit", f"def {head}:", *(f"    {line}" for line in body.split("\n"))]
    return "".join(f"{' ' * indent}{line}\n" for line in lines)


def follows(function, owner, name, sound, faulty):
    """Whatever the source says, the verdict goes with what the name holds now."""
    setattr(owner, name, sound)
    accepted(function)
    setattr(owner, name, faulty)
    assert FAULT in blocked(lambda: gated(function))


def behind(flag):
    return f"if cutlass.const_expr({flag}):\n    faulty(x)"


@isolated()
def test_a_rebound_flag():
    kern = load(HELPERS + "FLAG = True\n" + entry(behind("FLAG")))
    follows(kern.entry, kern, "FLAG", False, True)


@isolated()
def test_a_rebound_data_type():
    import cutlass

    body = "total = TYPE(0)\nif x > 0:\n    total = cutlass.Float32(1)\ncute.printf(total)"
    kern = load(HEAD + "TYPE = cutlass.Int32\n" + entry(body))
    kern.TYPE = cutlass.Float32
    accepted(kern.entry)
    kern.TYPE = cutlass.Int64
    assert blocked(lambda: gated(kern.entry)) == ["carried-type-change"]


@isolated()
def test_a_changed_table():
    kern = load(HELPERS + "TABLE = {'on': True}\n" + entry(behind("TABLE['on']")))
    follows(kern.entry, kern, "TABLE", {"on": False}, {"on": True})


@isolated()
def test_a_patched_function():
    kern = load(HELPERS + "def step(x):\n    faulty(x)\n" + entry("step(x)"))
    follows(kern.entry, kern, "step", kern.sound, kern.faulty)


@isolated()
def test_a_function_patched_in_the_module_that_passes_it_on():
    helpers = load(HELPERS, "helpers")
    facade = load("from helpers import faulty as step\n", "facade")
    kern = load(HEAD + "import facade\n" + entry("facade.step(x)"))
    follows(kern.entry, facade, "step", helpers.sound, helpers.faulty)
    local = load(HEAD + entry("from facade import step\nstep(x)"), "local")
    follows(local.entry, facade, "step", helpers.sound, helpers.faulty)


@isolated()
def test_an_imported_name_keeps_what_it_had_at_the_import():
    helpers = load(HELPERS + "step = sound\n", "helpers")
    kern = load(HEAD + "from helpers import step\n" + entry("step(x)"))
    helpers.step = helpers.faulty
    accepted(kern.entry)


@isolated()
def test_a_class_attribute_of_a_base():
    method = entry(behind("self.flag"), 4, "__call__(self, x: cutlass.Int32)")
    kern = load(HELPERS + "class Base:\n    flag = True\nclass Op(Base):\n" + method)
    follows(kern.Op(), kern.Base, "flag", False, True)


@isolated()
def test_a_patched_method_and_property():
    members = "    def step(self, x):\n        faulty(x)\n    flag = property(lambda self: True)\n"
    others = "def quiet(self, x):\n    pass\ndef loud(self, x):\n    faulty(x)\n"
    others += "def on(self):\n    return True\ndef off(self):\n    return False\n"
    body = "self.step(x)\n" + behind("self.flag")
    method = entry(body, 4, "__call__(self, x: cutlass.Int32)")
    kern = load(HELPERS + others + "class Op:\n" + members + method)
    kern.Op.flag = property(kern.off)
    follows(kern.Op(), kern.Op, "step", kern.quiet, kern.loud)
    kern.Op.step = kern.quiet
    follows(kern.Op(), kern.Op, "flag", property(kern.off), property(kern.on))


@isolated()
def test_a_class_that_is_given_the_protocol_later():
    mask = "class Mask:\n    def apply(self, x):\n        return x\n"
    kern = load(HEAD + mask + entry("mask = Mask()\nif x > 0:\n    x = mask.apply(x)"))
    assert blocked(lambda: gated(kern.entry)) == ["uncarriable-receiver"]
    kern.Mask.__extract_mlir_values__ = lambda self: []
    kern.Mask.__new_from_mlir_values__ = lambda self, values: self
    accepted(kern.entry)


@isolated()
def test_changed_defaults():
    step = "def step(x, flag=True):\n    if flag:\n        faulty(x)\n"
    kern = load(HELPERS + step + entry("step(x)"))
    kern.step.__defaults__ = (False,)
    accepted(kern.entry)


@isolated()
def test_a_default_keeps_what_the_global_was():
    step = "ON = False\ndef step(x, flag=ON):\n    if flag:\n        faulty(x)\nON = True\n"
    accepted(load(HELPERS + step + entry("step(x)")).entry)


@isolated()
def test_each_closure_of_a_factory_has_its_own_variables():
    method = entry(behind("flag"), 8, "__call__(self, x: cutlass.Int32)")
    kern = load(HELPERS + "def make(flag):\n    class Op:\n" + method + "    return Op()\n")
    sound, faulty = kern.make(False), kern.make(True)
    accepted(sound)
    assert blocked(lambda: gated(faulty)) == [FAULT]


@isolated()
def test_state_that_the_trace_itself_sets_up():
    setups = [
        "TABLE = None\ndef table():\n    global TABLE\n    if TABLE is None:\n"
        "        TABLE = (1, 2)\n    return TABLE\n",
        "class Cache:\n    held = None\ndef table():\n    if Cache.held is None:\n"
        "        Cache.held = (1, 2)\n    return Cache.held\n",
        "import sys\nme, TABLE = sys.modules[__name__], None\n"
        "def table():\n    me.TABLE = (1, 2)\n    return me.TABLE\n",
        "import functools\nTABLE = 0\n@functools.cache\ndef fill():\n    global TABLE\n"
        "    TABLE = (1, 2)\ndef table():\n    TABLE\n    fill()\n    return TABLE\n",
        "def make():\n    held = None\n    def fill():\n        nonlocal held\n"
        "        held = (1, 2)\n    def table():\n        fill()\n        return held\n"
        "    return table\ntable = make()\n",
    ]
    for number, setup in enumerate(setups):
        accepted(load(HEAD + setup + entry("cute.printf(x * table()[0])"), f"kern{number}").entry)


@isolated()
def test_a_wrapper_that_is_added_later():
    import functools

    kern = load(HELPERS + entry("faulty(x)"))
    kern.faulty = functools.wraps(kern.faulty)(lambda x: None)
    accepted(kern.entry)


@isolated()
def test_a_patched_helper_that_initialises_memory():
    """This error stops before the compiler, so nothing else would put the analyzer right."""
    body = "t = cute.make_rmem_tensor(1, cutlass.Int32)\nprepare(t)\ncute.printf(t[0])"
    kern = load(HEAD + "def prepare(t):\n    pass\ndef fill(t):\n    t.fill(0)\n" + entry(body))
    assert blocked(lambda: gated(kern.entry)) == ["uninitialized-read"]
    kern.prepare = kern.fill
    accepted(kern.entry)


UPGRADED = HEAD + "import util\n" + entry("cute.printf(util.scale(x))")


@isolated()
def test_an_upgraded_helper_is_never_read():
    """The guard keeps no text of an installed module that names no DSL."""
    sys.path.insert(0, os.path.abspath("site-packages"))
    guard.install("pin")
    write("def scale(x):\n    return x + 1\n", "site-packages/util")
    kern = load(UPGRADED)
    write("def scale(x, by):\n    return x + by\n", "site-packages/util")
    accepted(kern.entry)


@isolated()
def test_after_a_reload_old_and_new_code_each_have_their_text():
    guard.install("pin")
    helpers = load(HELPERS + "def step(x):\n    sound(x)\n", "helpers")
    kern = load(HEAD + "from helpers import step\n" + entry("step(x)"))
    write(HELPERS + "def step(x):\n    faulty(x)\n", "helpers")
    importlib.reload(helpers)
    gc.collect()
    follows(kern.entry, kern, "step", kern.step, helpers.step)


@isolated()
def test_cells_of_a_notebook():
    """As IPython runs them: each under a name of its own in `linecache`, with the same globals."""
    shared = vars(sys.modules.setdefault("notebook", type(sys)("notebook")))
    cells = [HEAD, "from cutlass.cute import jit", HELPERS.removeprefix(HEAD), entry("faulty(x)")]
    for number, cell in enumerate(cells):
        name = f"<cell-{number}>"
        linecache.cache[name] = len(cell), None, cell.splitlines(keepends=True), name
        exec(compile(cell, name, "exec"), shared)
    with pytest.raises(kcheck.CheckError, match=r"(?s)early-exit.*<cell-2>.*\| +return"):
        gated(shared["entry"])


@isolated()
def test_lambdas_and_functions_that_are_wrapped_by_a_call():
    steps = (
        "def make(flag):\n    return lambda x: faulty(x) if flag else None\n"
        "def plain(x):\n    faulty(x)\n"
        "step = make(False)\n"
    )
    kern = load(HELPERS + steps + entry("step(x)"))
    follows(kern.entry, kern, "step", kern.make(False), kern.make(True))
    follows(kern.entry, kern, "step", kern.sound, kern.cute.jit(kern.plain))
