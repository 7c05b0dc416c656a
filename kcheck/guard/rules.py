"""What the guard and the gate report."""

from kcheck.diagnostics.rule import Rule

RULES = (
    Rule(
        "stale-source",
        None,
        "error",
        "A kernel's file no longer holds the code that the process imported.",
        "CuTe DSL reads a function from disk at its first trace; TileLang and Triton do when the "
        "decorator runs, which in a factory is long after the import. If the file was replaced in "
        "between, they compile whatever now stands at the old line: the result is an unrelated "
        "error, or another function's body with no error at all.\n\n"
        'Restart the process, or install the guard with `on_stale="pin"` so that the imported '
        "text is compiled. Reported at run time, by `kcheck.guard`, `kcheck.compile` and "
        "`kcheck run`.",
    ),
    Rule(
        "unguarded-dsl",
        None,
        "error",
        "The installed release of a DSL lacks a function that the guard hooks.",
        "The guard works by wrapping the few private functions through which each DSL reads "
        "source. When one is missing, stale source can be compiled unnoticed, so the guard warns "
        "as the DSL loads and `kcheck.guard.verify()` reports it.\n\n"
        "Upgrade kcheck, or use a release of the DSL that it supports.",
    ),
    Rule(
        "backend-error",
        None,
        "error",
        "The real compiler, or the code that calls it, raised an error.",
        "The gate, `kcheck compile` and `pytest --kcheck` report what the compiler raised, unless "
        "it confirms another finding. The report has the compiler's reason, code and suggestions, "
        "and stands at the compiler's own span, or else at the innermost line of your code.\n\n"
        "The compiler stops at its first error, and the cause may lie on an earlier line.",
    ),
)
