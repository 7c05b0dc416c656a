"""Merge the object graphs of a DSL's releases into one table. Part of `api_tables.py`.

The format is described in `kcheck/api/table.py`.
"""

import re
from collections import Counter, defaultdict
from typing import Any

Node = dict[str, Any]
Key = tuple[int, int]
"""The position of a build, and the number of an object in its graph."""
Description = dict[str, dict[str, list[str]]]
"""For each canonical name, the values of each field."""

# Packages that implement the DSL; users reach what they hold by a shorter name.
INTERNAL = {"base_dsl", "cutlass_dsl"}


def rank(module: Node, name: str, node: Node, in_cute: bool) -> int:
    """How far a spelling is from the one that users write; 0 is the public face of a package."""
    owner, origin = module["origin"], node["origin"]
    parts = f"{owner}.{name}".split(".")
    at_home = origin.startswith(owner + ".")
    if owner in ("tilelang.language", "triton.language", "cutlass._mlir.ir"):
        return 0
    if origin.startswith("cutlass._mlir._mlir_libs.") and "_base_dsl" not in origin:
        return 6
    if any(part.startswith("_") or part in INTERNAL for part in parts):
        return 4 if at_home else 5
    if owner == "cutlass" and (origin.startswith("cutlass.cute.") or (in_cute and not origin)):
        return 2
    if not module.get("package"):
        return 1 if at_home else 6
    return 2 if origin and not origin.endswith("." + name) else 0


def spellings(nodes: list[Node]) -> dict[int, dict[str, int]]:
    """For each object, the module attributes that hold it, with their ranks."""
    found: dict[int, dict[str, int]] = defaultdict(dict)
    modules = [node for node in nodes if node["kind"] == "module"]
    in_cute = {n for m in modules if m["origin"] == "cutlass.cute" for n in members(m).values()}
    for module in modules:
        for name, number in members(module).items():
            if nodes[number]["kind"] not in ("module", "member"):
                spelling = f"{module['origin']}.{name}"
                found[number][spelling] = rank(module, name, nodes[number], number in in_cute)
    return found


def public_names(graphs: list[list[Node]]) -> dict[Key, str]:
    """The best spelling of each object that a module holds, the same in every release."""
    spelt = [spellings(nodes) for nodes in graphs]
    holders = [{name: n for n, names in found.items() for name in names} for found in spelt]
    lifetime = Counter(name for held in holders for name in held)

    def best(names: dict[str, int]) -> list[str]:
        return sorted(names, key=lambda n: (names[n], -lifetime[n], n.count("."), len(n), n))

    # An object continues one of the release before, if that had its best spelling or the reverse.
    lineages: dict[Key, dict[str, int]] = {}
    for release, found in enumerate(spelt):
        earlier = spelt[release - 1] if release else {}
        backward = {n: holders[release - 1].get(best(names)[0]) for n, names in found.items()}
        forward = {n: holders[release].get(best(names)[0]) for n, names in earlier.items()}
        parents = {new: old for old, new in forward.items() if new is not None}
        for new, old in backward.items():
            if old in earlier and forward[old] in (None, new):
                parents[new] = old
        for number, names in found.items():
            lineage = lineages[release - 1, parents[number]] if number in parents else {}
            lineage.update({name: min(r, lineage.get(name, r)) for name, r in names.items()})
            lineages[release, number] = lineage
    return {
        (release, number): next(
            name for name in best(lineage) if holders[release].get(name, number) == number
        )
        for (release, number), lineage in lineages.items()
    }


def canonical_names(nodes: list[Node], public: dict[int, str]) -> dict[int, str]:
    """A distinct name for each object of one release."""
    named: dict[int, str] = {}
    taken: set[str] = set()

    def give(number: int, name: str) -> None:
        while name in taken:
            name += "'"
        named[number] = name
        taken.add(name)

    for number, name in public.items():
        give(number, name)
    classes = [number for number, node in enumerate(nodes) if node["kind"] == "class"]
    nested = {member for number in classes for member in members(nodes[number]).values()}
    for number, node in enumerate(nodes):
        if node["kind"] in ("module", "class") and number not in named and number not in nested:
            give(number, node["origin"])
    # The rest are named after their class; a subclass that repeats a member comes later.
    pending = [number for number in classes if number in named]
    pending.sort(key=lambda number: (len(nodes[number]["bases"]), named[number]))
    for owner in pending:
        for name, member in members(nodes[owner]).items():
            if member not in named:
                give(member, f"{named[owner]}.{name}")
                pending.append(member)
    for number, node in enumerate(nodes):
        if number not in named:
            give(number, node["origin"] or "unnamed")
    return named


def members(node: Node) -> dict[str, int]:
    return {name: number for name, number in node.get("members", {}).items() if number is not None}


def wider(first: str, second: str) -> list[str]:
    """The parameter list that only adds optional keywords to the other, if either does."""
    short, long = sorted((first, second), key=len)
    optional = {word for word in long.partition("* ")[2].split() if word.endswith("=")}
    shared = [word for word in long.split() if word in short.split() or word not in optional]
    return [long] if shared == short.split() else []


def unite(first: Description, second: Description) -> Description:
    """What holds for a release that comes in two builds: a name in either of them exists."""
    for name, theirs in second.items():
        ours = first.setdefault(name, theirs)
        ours["P"] = wider(ours["P"][0], theirs["P"][0]) if ours.get("P") and theirs.get("P") else []
        if "closed" not in theirs["K"][0].split():
            ours["K"] = [ours["K"][0].replace(" closed", "")]
        for field in "MS":
            both = theirs.get(field, []) + ours.get(field, [])
            ours[field] = list({word.partition("=")[0]: word for word in both}.values())
        keys = [{word.partition("=")[0] for word in side.get("C", ())} for side in (ours, theirs)]
        words = {*ours.get("C", ()), *theirs.get("C", ())}
        ours["C"] = [word for word in words if word.partition("=")[0] in keys[0] & keys[1]]
    return first


def merge(builds: list[tuple[str, list[Node]]]) -> str:
    """The table of these builds, each given with its release, oldest first."""
    public = public_names([nodes for _, nodes in builds])
    described: dict[str, Description] = {}
    for position, (release, nodes) in enumerate(builds):
        own = {number: name for (where, number), name in public.items() if where == position}
        names = canonical_names(nodes, own)
        found: Description = {names[number]: {} for number in range(len(nodes))}
        for number, node in enumerate(nodes):
            for field, value in fields(names[number], node, names):
                found[names[number]].setdefault(field, []).append(value)
        described[release] = unite(described[release], found) if release in described else found
    releases = list(described)
    # name -> field -> value -> the releases in which the field has that value
    records: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for position, description in enumerate(described.values()):
        for name, by_field in description.items():
            for field, values in by_field.items():
                for value in values:
                    records[name][field][value] |= 1 << position
    lines = []
    for name, record in sorted(records.items()):
        cells = [name]
        for field, values in sorted(record.items()):
            grouped: dict[int, list[str]] = defaultdict(list)
            for value, mask in sorted(values.items()):
                grouped[mask].append(value)
            for mask, group in sorted(grouped.items()):
                where = "" if mask == (1 << len(releases)) - 1 else f"{mask:x}"
                cells.append(f"{field}{where}:{' '.join(group)}")
        lines.append("\t".join(cells))
    words = sorted(set(re.findall(r"(?<=[ .:=])[A-Za-z]\w*", "\n".join(lines))))
    return "\n".join([" ".join(releases), f"!\tW:{' '.join(words)}", *lines, ""])


def fields(name: str, node: Node, names: dict[int, str]) -> list[tuple[str, str]]:
    def name_of(number: int | None) -> str:
        return "?" if number is None else names[number]

    flags = [flag for flag in ("closed", "method") if node.get(flag)]
    found = [("K", " ".join([node["kind"], *flags, *node.get("traits", ())]))]
    if node.get("parameters") is not None:
        found.append(("P", node["parameters"]))
    returns = node.get("returns")
    if isinstance(returns, list):
        found.append(("R", " ".join(["(", *map(name_of, returns)])))
    elif returns is not None:
        found.append(("R", name_of(returns)))
    if node.get("bases"):
        found.append(("B", " ".join(map(name_of, node["bases"]))))
    if "type" in node:
        found.append(("T", name_of(node["type"])))
    for key, words in node.get("choices", {}).items():
        found += [("C", f"{key}={word}") for word in words]
    for field, key in (("M", "members"), ("S", "submodules")):
        for member, number in node.get(key, {}).items():
            target = name_of(number)
            if target == f"{name}.{member}":
                found.append((field, member))
            else:
                # The member's own name at the end of the target is left out.
                short = target.removesuffix(member) if target.endswith(f".{member}") else target
                found.append((field, f"{member}={short}"))
    return found
