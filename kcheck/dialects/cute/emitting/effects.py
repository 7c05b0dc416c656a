"""What the library's operations do to memory. One that is not listed may write to all it gets."""

from kcheck.device.effects import Effect

_PREDICATES = ("pred", "mask")
COPY = Effect(("src", "pred"), ("dst",), masks=_PREDICATES, parameters=("atom", "src", "dst"))
GEMM = Effect(("a", "b"), ("d",), parameters=("atom", "d", "a", "b", "c"))
"""Whether it reads `c` depends on its atom."""
_PLAIN_COPY = COPY._replace(parameters=("src", "dst"))
_ATOMIC = Effect(accumulates="ptr", parameters=("ptr", "val"))

FUNCTIONS = {
    f"cutlass.cute.{name}": effect
    for name, effect in {
        "copy": COPY,
        "copy_atom_call": COPY,
        "autovec_copy": _PLAIN_COPY,
        "basic_copy": _PLAIN_COPY,
        "basic_copy_if": COPY._replace(parameters=("pred", "src", "dst")),
        "gemm": GEMM,
        "mma_atom_call": GEMM,
        "arch.load": Effect(("ptr",), parameters=("ptr",)),
        "arch.store": Effect((), ("ptr",), parameters=("ptr", "val")),
        **{f"arch.atomic_{kind}": _ATOMIC for kind in ("add", "and", "or", "xor", "max", "min")},
    }.items()
}
METHODS = {
    "load": Effect(("self",), masks=_PREDICATES, parameters=("self", "mask")),
    "store": Effect((), ("self",), masks=_PREDICATES, parameters=("self", "data")),
    "fill": Effect((), ("self",), parameters=("self", "value")),
}
"""Of a tensor."""

_INSPECTING = (
    "cosize depth full_like is_static make_fragment_like make_layout_like make_rmem_tensor_like "
    "ones_like print_tensor printf rank shape size size_in_bytes zeros_like"
)
INSPECTIONS = {"cutlass.const_expr", *(f"cutlass.cute.{name}" for name in _INSPECTING.split())}
"""These look at a tensor's layout or type at most."""
_DESCRIBING = (
    "alignment dtype element_type iterator layout leading_dim max_alignment memspace shape stride "
    "type value_type"
)
METADATA = set(_DESCRIBING.split())
"""The attributes of a tensor or pointer that give no way to its address."""
_ON_DATA = (
    "align bitcast broadcast_to data_ptr fill get get_slice get_tensor ir_value items keys load "
    "make_fragment_A make_fragment_B make_fragment_C partition_A partition_B partition_C "
    "partition_D partition_S partition_shape_A partition_shape_B partition_shape_C reduce reshape "
    "retile set store to toint values with_"
)
OF_DATA = set(_ON_DATA.split())
"""Methods of tensors, numbers and atoms, which synchronise nothing whatever the receiver is."""
