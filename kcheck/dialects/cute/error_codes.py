"""The codes that CuTe DSL's errors carry from 4.6.0, and what brings each about."""

from kcheck.diagnostics.rule import Causes

_PLAIN_HELPER = "a helper with no `@cute.jit` is plain Python, and gets a runtime value"

ERROR_CODES: dict[str, Causes] = {
    "ARG_ANNOTATION_MISMATCH": {
        "call-mismatch": "an argument does not fit its annotation, as an `Int32` for an `int`",
        "invalid-operand": "an array is passed without `from_dlpack`",
    },
    "ARG_BIND_FAILED": {"call-mismatch": "the arguments do not fit the function's parameters"},
    "ARG_NON_CONSTANT": {"static-value-required": "`range_constexpr` gets a runtime bound"},
    "ARG_POINTER_REQUIRED": {"invalid-operand": "an atomic gets an element in place of a pointer"},
    "ARG_REJECTED_BY_OP": {
        "coordinate-mismatch": "a coordinate has more or fewer modes than the tensor",
        "static-value-required": "an operation gets a runtime value where it needs a constant",
    },
    "ARG_UNIVERSAL_COPY_ATTRS_REJECTED": {"unknown-keyword": "a copy atom gets a keyword it lacks"},
    "ARG_UNSUPPORTED_TYPE": {
        "call-mismatch": "a plain object or a class goes to a parameter that is not `Constexpr`"
    },
    "ARG_WORKSPACE_COUNT_MISMATCH": {
        "call-mismatch": "a compiled function is also given the arguments that were compiled in"
    },
    "ARG_WRONG_TYPE": {"wrong-type-used": "a runtime loop has a bound that is not an integer"},
    "ASSERT_DYNAMIC_CONDITION": {"static-value-required": "an `assert` tests a runtime value"},
    "CALL_MISSING_ARG": {"call-mismatch": "`cute.compile` is given too few arguments"},
    "CALL_MISSING_JIT_DECORATOR": {
        "missing-jit": "`cute.compile` gets a function, or a `__call__`, with no `@cute.jit`",
        "launch-outside-jit": "the function that launches the kernel is not traced",
    },
    "CALL_OUTSIDE_JIT": {"outside-trace": "host code calls an operation that only a trace can"},
    "CONFIG_MALFORMED_COMPILE_OPTIONS": {"unknown-keyword": "`options` has an unknown flag"},
    "CONTAINER_STRUCTURE_CHANGED": {
        "carried-type-change": "a field or an item changes its type, or a container its length or "
        "keys, in a runtime `if` or loop"
    },
    "INTERNAL": {
        "escaped-region-value": "a value made in a runtime `if` or loop is used after it",
        "misaligned-copy": "a copy is wider than its pointer is known to be aligned",
        "missing-jit": _PLAIN_HELPER,
        "shape-mismatch": "the operands' shapes do not agree",
        "static-value-required": "a runtime value stands where a constant is needed",
        "trace-time-effect": "a Python container is changed in a runtime `if` or loop",
        "wrong-memory-space": "an operand is in another memory than the operation takes",
    },
    "LAUNCH_INVALID_DIMENSION": {"invalid-operand": "an extent is not an integer, as after `/`"},
    "LAUNCH_NEVER_ISSUED": {"kernel-never-launched": "a kernel is called with no `.launch(...)`"},
    "LAUNCH_OUTSIDE_JIT": {"launch-outside-jit": "plain Python launches a kernel"},
    "PHASE_ASSIGN_PYTHON_TO_TRACKED": {"static-value-required": "`unroll=` gets a runtime value"},
    "PHASE_DYNAMIC_INDEX": {
        "static-value-required": "a runtime value indexes a Python list or tuple",
        "missing-jit": f"{_PLAIN_HELPER} as the bound of a `range`",
    },
    "PHASE_DYNAMIC_RANGE_ITERATED_BY_PYTHON": {"missing-jit": f"{_PLAIN_HELPER} to loop over"},
    "PHASE_DYNAMIC_TO_STATIC_BOOL": {
        "static-value-required": "Python needs the truth of a runtime value",
        "missing-jit": f"{_PLAIN_HELPER} to branch on",
        "early-exit": "a `return`, `break` or `continue` depends on a runtime value",
    },
    "PHASE_NATIVE_CALLEE_STAGED_TRUTH": {
        "static-value-required": "a comprehension filters on a runtime value"
    },
    "PHASE_REQUIRES_CONSTANT": {
        "static-value-required": "`const_expr` or `bool` gets a runtime value, such as a flag that "
        "a loop reassigns or a parameter that is not `Constexpr`",
        "tensor-truth": "a tensor is tested for truth",
    },
    "SCOPE_CLOSURE_CAPTURE": {
        "closure-capture": "a closure that captures variables is called in a runtime `if` or loop"
    },
    "SCOPE_WALRUS_IN_WHILE_CONDITION": {"unsupported-construct": "a runtime `while` tests a `:=`"},
    "TYPE_BOOLOP_OPERAND_NOT_NUMERIC": {
        "unsupported-construct": "an operand of a runtime `and` or `or` is not a number"
    },
    "TYPE_CONDITIONAL_BRANCH_MISMATCH": {
        "ternary-type-mismatch": "the arms of a runtime `a if c else b` differ in type"
    },
    "TYPE_DYNAMIC_EXPR_UNSUPPORTED": {
        "uncarriable-receiver": "a method of a plain Python object is called in a runtime `if` or "
        "loop, which then has to carry the object",
        "uncarriable-write": "a variable that holds a plain Python object, or a part of one, is "
        "assigned in a runtime `if` or loop",
    },
    "TYPE_TRUTH_OF_DSL_OBJECT": {"tensor-truth": "a tensor is tested for truth, not for None"},
    "TYPE_UNSTABLE_JOIN": {
        "carried-type-change": "a variable leaves a runtime `if` or loop with another type, as "
        "when it starts as None or as `0`"
    },
    "TYPE_UNSUPPORTED_NUMERIC_INPUT": {
        "none-value-used": "a numeric type is made from None",
        "wrong-type-used": "a numeric type is made from a string or a whole tensor",
    },
    "UNSUP_BUILTIN": {"unsupported-construct": "traced code calls `eval`"},
    "UNSUP_DECORATOR_ORDER": {"misplaced-jit": "`@cute.jit` is not the innermost decorator"},
    "UNSUP_EARLY_EXIT": {
        "early-exit": "a `return`, `break`, `continue` or `raise` is in a runtime `if` or loop"
    },
    "UNSUP_GLOBAL": {"unsupported-construct": "traced code has a `global` statement"},
    "UNSUP_IN_OPERATOR": {"unsupported-construct": "`in` is applied to a dictionary or a set"},
    "UNSUP_LOOP_ELSE": {"unsupported-construct": "a runtime loop has an `else`"},
    "UNSUP_NONLOCAL": {"unsupported-construct": "`nonlocal` reaches out of the traced function"},
    "UNSUP_READ_UNDERSCORE": {"underscore-read": "traced code reads `_`"},
}
