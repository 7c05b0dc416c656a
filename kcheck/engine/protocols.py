"""The two ways to extend the interpreter.

A dialect's `Semantics` decides what its library and its rewriter do. A `Listener` decides nothing:
it is told what happens, and adds facts.
"""

import ast
from collections.abc import Collection, Sequence

from kcheck.engine.annotations import Declared
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function, Instance, Scope
from kcheck.engine.facts import Fact, Needer
from kcheck.engine.regions import Rebinding, Region
from kcheck.engine.values import Arms, Const, External, Mutable, Range, Staged, Sym, Value
from kcheck.logic.bdd import Cond
from kcheck.semantic.modules import Module


class Semantics:
    """Plain Python, with no DSL. A hook that returns None leaves the matter to Python's rules,
    or unknown."""

    static_marker = ""
    """The annotation that marks a compile-time parameter."""
    runs_unseen_constructors = True
    """Whether an object that was made elsewhere has what its constructor leaves. If not, each of
    its fields is an input."""
    redirected_builtins: Collection[str] = ()
    """The names that stand for something else in rewritten code."""

    def begin(self) -> None:
        """Another entry point is about to be run."""

    def conclude(self, facts: list[Fact]) -> list[Fact]:
        """The facts of the entry point that has just been run, given those that were recorded."""
        return facts

    def admits(self, fact: Fact) -> bool:
        """Whether something that Python's rules make a fault is one here."""
        return True

    def can_raise(self) -> bool:
        """Whether a `raise` at this point ends the trace, and so rules its specialisations out."""
        return True

    def needs_value(self, value: Value, use: Needer) -> bool:
        """Whether using a runtime value so is a fault."""
        return True

    def truth(self, value: Value) -> Cond | None:
        """When Python finds a runtime value true, if it may ask that."""
        return None

    def assign(self, name: str, value: Value, node: ast.AST) -> bool:
        """Carry out an assignment to a name that is more than Python's. Returns whether it was."""
        return False

    def actual_global(self, module: Module, name: str) -> Value | None:
        """The value that a global really has, when the program is at hand."""
        return None

    def library_object(self, name: str) -> Value | None:
        """What a dotted name means, usually an `External` with the canonical name."""
        return None

    def redirected(self, name: str) -> Value | None:
        """What one of the `redirected_builtins` stands for."""
        return None

    def decorate(self, function: Function, decorator: str, node: ast.expr) -> bool:
        """Apply a decorator of the DSL, innermost first. Returns whether it was one."""
        return False

    def declared_value(self, declared: Declared, symbol: Sym) -> Value | None:
        """The value of an input that is annotated with a type of the library."""
        return None

    def call_function(self, function: Function, call: Call) -> Value | None:
        """A call of a function of the project."""
        return None

    def is_always_run(self, function: Function) -> bool:
        """Whether no summary may answer a call of it."""
        return False

    def enter(self, frame: Frame, call: Call) -> None:
        """A function's parameters are bound in `frame.env`, and its body is about to run."""

    def call_library(self, callee: Value, call: Call) -> Value | None:
        """A call of an `External`, `Sym` or `Staged`. Asked before Python's own functions are."""
        return None

    def call_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        """A method of a `Staged`, a `Sym`, or the foreign base of an `Instance`."""
        return None

    def library_attribute(self, owner: Value, name: str, node: ast.AST) -> Value | None:
        """An attribute of a `Staged`, a `Sym`, a `Seq`, or the foreign base of an `Instance`."""
        return None

    def load_item(self, owner: Value, index: Value, node: ast.AST) -> Value | None:
        """A subscript of a `Staged`, a `Sym` or an `External`."""
        return None

    def static_item(self, owner: Sym, index: Value, node: ast.AST) -> Value | None:
        """An item of a tuple that is not known, by a subscript or by unpacking."""
        return None

    def store_item(self, owner: Value, index: Value, value: Value, node: ast.AST) -> None:
        """An assignment to a subscript of a `Staged` or a `Sym`."""

    def store_attribute(self, owner: Value, name: str) -> None:
        """An assignment to an attribute of a `Staged`."""

    def operate(self, operator: str, operands: list[Value], node: ast.AST) -> Value | None:
        """An operation with a `Staged` operand, named as in `ast` (`Add`, `Lt`, `Not`, `And`),
        or `min`, `max`, `abs` or `select` (test, then, otherwise)."""
        return None

    def test_at_runtime(self, value: Value, node: ast.AST) -> None:
        """Rewritten code tests the truth of a runtime value."""

    def is_number(self, value: Value) -> bool:
        """Whether a value surely is a single number."""
        return type(value) is Const and isinstance(value.value, (int, float))

    def is_distinct(self, value: External) -> bool:
        """Whether the object surely equals none that has another name."""
        return value.name.startswith(("builtins.", "operator."))

    def is_instance(self, value: Value, cls: str) -> bool | None:
        """Whether a `Staged` is an instance of the named class from outside the project."""
        return None

    def iterate(self, value: Staged | Range, node: ast.AST) -> bool:
        """Plain Python is about to loop over a value. Returns true to spare the bounds of a
        `Range` from having to be static."""
        return False

    def mutate(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        """An object is about to change. `key` is a field's name, a `Value`, or None for length."""

    def load_field(self, owner: Instance, name: str) -> None:
        """A field is read while a region is open."""

    def load_captured(self, scope: Scope, name: str, node: ast.AST) -> None:
        """A nested function reads a variable of `scope` while a region is open."""

    def load_undefined(self, node: ast.Name) -> None:
        """A name is read that is no local of the function, and that the module does not bind."""

    def store_captured(self, scope: Scope, name: str, node: ast.AST) -> None:
        """A nested function is about to assign a variable of `scope`."""


class Listener:
    """Each method is an event. The interpreter raises those on control flow and calls of the
    project; a dialect raises those on its library."""

    def begin(self) -> None:
        """Another entry point is about to be run."""

    def conclude(self) -> Sequence[Fact]:
        """The entry point has ended. Returns the facts that only the whole of it shows."""
        return ()

    def calling(self, function: Function, call: Call) -> None:
        """A function of the project is about to be called."""

    def entered(self, frame: Frame, call: Call) -> None:
        """Its parameters are bound and converted, and its body is about to run."""

    def returned(self, function: Function, call: Call, result: Value, was_run: bool) -> None:
        """The call has ended. Unless `was_run`, nothing was told of what its body does."""

    def library_called(
        self, name: str, receiver: Value | None, call: Call, result: Value | None
    ) -> None:
        """A function of the library, by canonical name, or a method of `receiver` was called."""

    def unknown_called(self, callee: Value, call: Call) -> None:
        """Something was called that is neither of the project nor of the library."""

    def unknown_method_called(self, receiver: Value, name: str, call: Call) -> None:
        """A method was called of which only the name is known."""

    def computed(
        self, operator: str, operands: Sequence[Value], result: Staged, node: ast.AST
    ) -> None:
        """A value of the DSL was made by an operator, by a `cast`, or by a library function."""

    def converted(self, given: Value, result: Staged, node: ast.AST) -> None:
        """An argument of a kernel has become its parameter."""

    redirected_builtins: Collection[str] = ()
    """The names that stand for something else in rewritten code."""

    def allocated(self, tensor: Staged, is_shared: bool, node: ast.AST) -> None:
        """A tensor or pointer to new registers, or to new shared memory, was made."""

    def subscripted(self, owner: Staged, index: Value, result: Value, node: ast.AST) -> None:
        """An element was read, or a slice was taken."""

    def stored(self, tensor: Staged, index: Value, value: Value, node: ast.AST) -> None:
        """A subscript was assigned."""

    def joined(self, result: Staged, arms: Arms) -> None:
        """One value stands for others that are alike, each under its condition."""

    def repeating(
        self, node: ast.AST, iterable: Value | None, item: Value | None, first: Cond
    ) -> None:
        """The body of a Python loop is about to be run once for all its passes. `first` holds in
        the first of them only. A `while` has no iterable and no item."""

    def repeated(self) -> None:
        """That body has ended."""

    def traced(self, region: Region, rebindings: list[Rebinding]) -> None:
        """All the bodies of a region have been traced."""

    def mutated(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        """An object is about to change, as `Semantics.mutate` describes."""

    def escaped(self, value: Staged, node: ast.AST) -> None:
        """A value with `storage` goes to code that is not followed."""


class Stepper(Listener):
    """A listener that is also told of every expression, statement and block. That is slow."""

    def evaluated(self, node: ast.expr, value: Value) -> None: ...

    def assigned(self, name: str, node: ast.AST) -> None: ...

    def block_begins(self, body: list[ast.stmt]) -> None: ...

    def statement_begins(self, node: ast.stmt) -> None: ...

    def statement_ended(self, node: ast.stmt, began_under: Cond) -> None: ...
