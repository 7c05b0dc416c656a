"""The rules about names that exist nowhere in the project."""

from kcheck.diagnostics.rule import Rule

_WHERE = """
It is checked in files that use a DSL, and in those that import such a file. Under a condition the
finding is a warning, and behind a flag that is only ever given one constant it is a note. A `try`
that handles the error silences it.
"""

UNDEFINED_NAME = Rule(
    "undefined-name",
    None,
    "error",
    "A variable that nothing defines",
    """\
No scope binds the name. A compiler looks a name up only when it traces the line, so the error waits
for the first specialisation that takes that branch.

A template, whose globals come from elsewhere, is left alone. That is a module which writes to its
own namespace, as through `globals()`; one whose namespace or text another module fills in; or one
with a star import from outside the project. One that nothing imports and that lacks eight names or
more gets a single note.
"""
    + _WHERE,
    bad="if const_expr(self.causal):\n    x[0] = factor\n",
    good="if const_expr(self.causal):\n    x[0] = self.factor\n",
)

UNKNOWN_ATTRIBUTE = Rule(
    "unknown-attribute",
    None,
    "error",
    "A field, a method or a module's name that nothing in the project sets",
    """\
The object is `self`, one of the project's modules, or is constructed from or annotated with one of
its classes. Neither that class, its bases, its subclasses nor their bases set the attribute, and no
other code in the project sets one of that name on any object.

A class is left alone if it may have attributes that its text does not show: through `__getattr__`,
`setattr` or `__dict__`, a decorator, a metaclass, or a base from a library.
"""
    + _WHERE,
    bad="self.factor = 2.0\n...\nx[0] = self.facter\n",
    good="self.factor = 2.0\n...\nx[0] = self.factor\n",
)

UNRESOLVED_IMPORT = Rule(
    "unresolved-import",
    None,
    "error",
    "An import of a module that the package lacks, or of a name that its module lacks",
    """\
Only the project's own modules are judged. Unless its name is a slip away from another's, a missing
module gets a note if only a function imports it, or if a build may make it: its name starts with
`_`, or is in the build's files.
"""
    + _WHERE,
    bad="from .softmax import online_sofmax\n",
    good="from .softmax import online_softmax\n",
)

RULES = (UNDEFINED_NAME, UNKNOWN_ATTRIBUTE, UNRESOLVED_IMPORT)
