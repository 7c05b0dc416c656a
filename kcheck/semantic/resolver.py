"""What a name or a dotted expression refers to, across the modules of a project.

The order of statements is not considered: a variable refers to everything that it is bound to.
"""

import ast
import builtins
from collections.abc import Iterator

from kcheck.semantic.binder import Import
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Function, statements
from kcheck.semantic.project import Defined, Package, Project, Symbol
from kcheck.semantic.reads import DEFINES, LACKS, key
from kcheck.semantic.references import CALL, INSTANCE, Reference
from kcheck.semantic.scopes import BindingSite, Scope, Site
from kcheck.semantic.syntax import last_name
from kcheck.source.skimming import top_level_definitions

_MAX_ALIASES = 100
"""How many names, each bound to the next, are followed."""

Referent = BindingSite | Package | Reference
"""Where the project binds a name, a module of the project, or something outside it."""


class Resolver:
    """What it works out is kept with the project, so a new one costs nothing."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._denoted = project.denoted
        self._depth = 0

    def referents(self, site: Site) -> list[Referent]:
        """Everything that a name, or a name in a module, may be bound to. Empty if not known."""
        scope, node = site
        if isinstance(node, ast.Name):
            return self._of_name(scope, node.id)
        if isinstance(node, ast.Attribute):
            owner = self._denotation(scope, node.value)
            if isinstance(owner, Package):
                return self._expand(self.project.member(owner, node.attr))
            if owner is not None:
                return [owner.child(node.attr)]
        return []

    def definitions(self, site: Site) -> list[BindingSite]:
        """Where the project binds a name, or an attribute of a module, class or receiver."""
        found = [referent for referent in self.referents(site) if isinstance(referent, BindingSite)]
        if not found and isinstance(site.node, ast.Attribute):
            if cls := self.class_of(Site(site.scope, site.node.value)):
                return self.members(cls, site.node.attr)
        return found

    def class_of(self, site: Site) -> Scope | None:
        """The project's class that an expression names, or whose method's receiver it is."""
        match self.referents(site):
            case [BindingSite(scope, binding)] if isinstance(binding.node, ast.ClassDef):
                return scope.enter(binding.node)
            case [BindingSite(scope, binding)] if isinstance(binding.node, ast.arg):
                return scope.parent if binding.node.arg == scope.receiver else None
        return None

    def members(self, cls: Scope, name: str) -> list[BindingSite]:
        """The bindings of an attribute, in the body or the methods of the nearest class that has
        any: this one, or a base in the project.
        """
        for scope in (classes := [cls]):
            if found := self.own_members(scope, name):
                return found
            for base in scope.node.bases if isinstance(scope.node, ast.ClassDef) else ():
                inherited = self.class_of(scope.site.child(base))
                if inherited and inherited not in classes:
                    classes.append(inherited)
        return []

    @staticmethod
    def own_members(cls: Scope, name: str) -> list[BindingSite]:
        """The bindings of an attribute in the body and the methods of one class."""
        found = [BindingSite(cls, binding) for binding in cls.table.bindings.get(name, ())]
        for node in cls.table.nested:
            if isinstance(node, Function) and name in cls.module.binder.table(node).attribute_names:
                method = cls.enter(node)
                for binding in method.table.attribute_bindings:
                    target = binding.node
                    if type(target) is ast.Attribute and target.attr == name:
                        if type(target.value) is ast.Name and target.value.id == method.receiver:
                            found.append(BindingSite(method, binding))
        return found

    def calls_of(self, function: Scope) -> Iterator[Site]:
        """The calls in its own module that may be of a function.

        A method's name on an object that is not known counts.
        """
        assert isinstance(function.node, Function)
        for scope in Scope.of(function.module).walk():
            for call in scope.table.calls:
                if last_name(call.func) == function.node.name:
                    callee = Site(scope, call.func)
                    if definitions := self.definitions(callee):
                        is_meant = any(each.node is function.node for each in definitions)
                    else:
                        is_method = function.receiver and isinstance(call.func, ast.Attribute)
                        is_meant = bool(is_method) and not self.referents(callee)
                    if is_meant:
                        yield Site(scope, call)

    def reference(self, site: Site) -> Reference | None:
        """The thing outside the project that an expression surely stands for."""
        return self.reference_in(*site)

    def reference_in(self, scope: Scope, node: ast.AST) -> Reference | None:
        found = self._denotation(scope, node)
        return found if isinstance(found, Reference) else None

    def package(self, site: Site) -> Package | None:
        """The module of the project that an expression surely stands for."""
        found = self._denotation(*site)
        return found if isinstance(found, Package) else None

    def outward_chains(self, scope: Scope) -> Iterator[ast.Attribute]:
        """The chains of attributes in a scope that may have a `reference`."""
        for root, chains in scope.table.chains.items():
            if not root or self._variable(scope, root):
                yield from chains

    def original_name(self, site: Site) -> str:
        """The last name of a dotted name or of a call's callee, as its library spells it."""
        node = site.node.func if isinstance(site.node, ast.Call) else site.node
        reference = self.reference_in(site.scope, node)
        return reference.name if reference else last_name(node) or ""

    def decorators(self, definition: Site) -> list[Reference | None]:
        """For each decorator of a definition, the `reference` of it or of what it calls."""
        node = definition.node
        written = node.decorator_list if isinstance(node, Function | ast.ClassDef) else []
        callees = (each.func if isinstance(each, ast.Call) else each for each in written)
        return [self.reference_in(definition.scope, callee) for callee in callees]

    def loaded_by(self, bound: BindingSite) -> Reference | None:
        """The module that an assignment takes from a helper, as in `tilelang, T = load()`."""
        match bound.binding.statement:
            case ast.Assign([target], ast.Call(ast.Name() as helper, [], [])):
                targets = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
                match self.definitions(Site(bound.scope, helper)) if bound.node in targets else []:
                    case [BindingSite(scope, binding)] if type(binding.node) is ast.FunctionDef:
                        loaded = self.loads(scope.enter(binding.node))
                        if len(loaded) == len(targets):
                            return loaded[[t is bound.node for t in targets].index(True)]
        return None

    def loads(self, helper: Scope) -> list[Reference | None]:
        """What a function that imports gives from outside the project, for each item of its
        result. A `return` of None, for a failed import, does not count."""
        calls = (last_name(call.func) for call in helper.table.calls)
        if not isinstance(helper.node, Function) or helper.table.is_generator:
            return []
        if not helper.table.imports and "import_module" not in calls:
            return []
        results = []
        for node in statements(helper.node.body):
            if type(node) is ast.Return and node.value:
                items = node.value.elts if type(node.value) is ast.Tuple else [node.value]
                if not all(type(item) is ast.Constant for item in items):
                    results.append([self.reference_in(helper, item) for item in items])
        if not results or any(result != results[0] for result in results):
            return []
        return [each if each and not each.passes_instance else None for each in results[0]]

    def sole_value(self, site: Site) -> Site:
        """The expression behind a name that its module assigns once; else the expression itself."""
        match site.scope.lookup(site.node.id) if isinstance(site.node, ast.Name) else []:
            case [bound]:
                return bound.value or site
        return site

    def _denotation(self, scope: Scope, node: ast.AST) -> Reference | Package | None:
        """The module, or the thing outside the project, that an expression surely stands for."""
        steps = []
        while type(node) is not ast.Name:
            if type(node) is ast.Attribute:
                steps.append(node.attr)
                node = node.value
            elif type(node) is ast.Call:
                if module := self._imported_by_call(scope, node):
                    return module.child(".".join(reversed(steps))) if steps else module
                steps.append(CALL)
                node = node.func
            else:
                return None
        key = scope.table, node.id
        found = self._denoted[key] if key in self._denoted else self._variable(scope, node.id)
        while steps and type(found) is Package:
            found = None if steps[-1] == CALL else self._member(found, steps[-1])
            steps.pop()
        if steps and type(found) is Reference:
            return found.child(".".join(reversed(steps)))
        return found

    def _imported_by_call(self, scope: Scope, call: ast.Call) -> Reference | None:
        match call.args:
            case [ast.Constant(str(name))] if last_name(call.func) == "import_module":
                is_own = name.startswith(".") or self.project.find(scope.module.folder, name)
                callee = self.reference_in(scope, call.func)
                if callee and callee.package == "importlib" and not is_own:
                    return Reference(name, modules=name.count(".") + 1)
        return None

    def _variable(self, scope: Scope, name: str) -> Reference | Package | None:
        owner = scope.owner_of(name)
        key = owner.table, name
        if key not in self._denoted:
            if self._depth == _MAX_ALIASES:
                return None
            self._denoted[key] = None  # what a name that is bound to itself finds
            self._depth += 1
            self._denoted[key] = self._agreed(self._bindings(owner, name))
            self._depth -= 1
        found = self._denoted[scope.table, name] = self._denoted[key]
        return found

    def _member(self, package: Package, name: str) -> Reference | Package | None:
        if self.is_defined_in(package, name):
            return None
        return self._of_symbol(self.project.member(package, name))

    def _of_symbol(self, symbol: Symbol | None) -> Reference | Package | None:
        if isinstance(symbol, Defined):
            return self._variable(Scope.of(symbol.module), symbol.name)
        return Reference(symbol) if isinstance(symbol, str) else symbol

    def _agreed(self, referents: list[Referent]) -> Reference | Package | None:
        found = None
        for referent in referents:
            if not isinstance(referent, BindingSite):
                denoted: Reference | Package | None = referent
            elif type(value := referent.binding.value) is ast.Constant and value.value is None:
                continue  # the fallback for a failed import gives the name no other meaning
            else:
                denoted = self._of_binding(referent)
            if denoted is None or found not in (None, denoted):
                return None
            found = denoted
        return found

    def _of_binding(self, bound: BindingSite) -> Reference | Package | None:
        scope, binding = bound
        if loaded := self.loaded_by(bound):
            return loaded
        if binding.value:
            return self._denotation(scope, binding.value)
        if what := binding.imported:
            package = self.project.find(scope.module.folder, what.module, what.level)
            if package and what.name and self.is_defined_in(package, what.name):
                return None
            imported = self._imported(scope.module, what)
            return imported if isinstance(imported, Reference) else self._of_symbol(imported)
        if type(parameter := binding.node) is ast.arg and parameter.annotation:
            assert isinstance(scope.node, Function) and scope.parent
            if parameter not in (scope.node.args.vararg, scope.node.args.kwarg):
                annotation = self.reference_in(scope.parent, parameter.annotation)
                return annotation.child(INSTANCE) if annotation else None
        return None

    def is_defined_in(self, package: Package, name: str) -> bool:
        """Whether a `def` or `class` binds the name: then it is no alias, and the module need not
        be parsed to learn that.
        """
        if (path := self.project.file_of(package)) is None:
            return False
        is_defined = name in self.project.ask(_definitions_in, path)
        self.project.touched.add(key(path, DEFINES if is_defined else LACKS, name))
        return is_defined

    def _bindings(self, owner: Scope, name: str) -> list[Referent]:
        """Those of a variable, with its imports not yet followed."""
        module = owner.module
        if owner.parent is None and "*" in module.bindings:
            if starred := self.project.starred(module, name):
                return self._expand(starred)
        found: list[Referent] = [*owner.lookup(name)]
        if not found and owner.parent is None and hasattr(builtins, name):
            return [Reference(f"builtins.{name}")]
        return found

    def _of_name(self, scope: Scope, name: str) -> list[Referent]:
        found: list[Referent] = []
        for referent in self._bindings(scope.owner_of(name), name):
            if isinstance(referent, BindingSite) and (what := referent.binding.imported):
                imported = self._imported(referent.scope.module, what)
                found += self._expand(imported) or [referent]
            else:
                found.append(referent)
        return found

    def _imported(self, module: Module, what: Import) -> Reference | Symbol | None:
        symbol = self.project.imported(module, what)
        if symbol == f"{what.module}.{what.name}" and not what.level:
            return Reference(symbol, modules=symbol.count("."))
        return symbol

    def _expand(self, symbol: Reference | Symbol | None) -> list[Referent]:
        if isinstance(symbol, Defined):
            return [*Scope.of(symbol.module).lookup(symbol.name)]
        if isinstance(symbol, str):
            return [Reference(symbol)]
        return [symbol] if symbol else []


def _definitions_in(project: Project, path: str) -> frozenset[str]:
    source = project.sources.read(path)
    return top_level_definitions(source) if source else frozenset()
