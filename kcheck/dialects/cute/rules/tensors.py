"""The rules about the types, shapes and memory of an operation's operands."""

from kcheck.dialects.cute.rules.registry import describe

COORDINATE = describe(
    "coordinate-mismatch",
    "A coordinate does not fit the modes of its tensor",
    """
    A coordinate is one integer, or a tuple with an integer, None or another tuple for each mode.
    Tiling and partitioning add modes, so the count is easy to lose; the compiler then says only
    that two things are not "weakly congruent". The rank mostly follows from the tilers and slices
    alone. Where it does not, two coordinates of different lengths for one tensor cannot both be
    right. There is no `:` or `...`, unless the project adds them as quack does.
    """,
    """
    tAgA = thr_copy.partition_S(cute.local_tile(mA, (64, 32), (bidx, None)))
    cute.copy(atom, tAgA[None, None, k], tAsA)
    """,
    """
    tAgA = thr_copy.partition_S(cute.local_tile(mA, (64, 32), (bidx, None)))
    cute.copy(atom, tAgA[None, None, None, k], tAsA)
    """,
)

ELEMENT = describe(
    "element-type-mismatch",
    "A value has another element type than its place takes",
    """
    A store converts only within one kind, floating-point or integer, and only to an equal or
    greater width. A Python literal is a `Float32` or an `Int32`, also in arithmetic: `half * 0.5`
    is a `Float32`. A copy, `where` and a matrix instruction convert nothing.
    """,
    """
    acc = cute.make_rmem_tensor(8, Float32)
    out_half.store(acc.load())
    """,
    """
    acc = cute.make_rmem_tensor(8, Float32)
    out_half.store(acc.load().to(Float16))
    """,
    fixable=True,
)

SHAPE = describe(
    "shape-mismatch",
    "The shapes of two operands do not agree",
    """
    A store needs as many values as the tensor has elements. Arithmetic lines shapes up from the
    left, and repeats only an extent of 1. A copy needs operands of one rank and size, and a
    predicate with one entry for each instruction, not each element. `gemm` needs M, N and K to
    agree; with `MmaUniversalOp` the compiler lets a longer K pass, and leaves the rest of it out.
    """,
    """
    keep = cute.make_rmem_tensor(tAgA.shape, Boolean)  # ((4,1),2)
    cute.copy(atom_128_bits, tAgA, tAsA, pred=keep)
    """,
    """
    keep = cute.make_rmem_tensor((1, 2), Boolean)
    cute.copy(atom_128_bits, tAgA, tAsA, pred=keep)
    """,
)

MISSING_LOAD = describe(
    "missing-load",
    "A tensor is used where its contents are due",
    """
    A tensor is a pointer and a layout. Arithmetic, `.to`, `.reduce`, `.store` and the functions of
    `cute.math` work on a `TensorSSA`, which `.load()` gives.
    """,
    "tOrO.store(tXrX * scale)",
    "tOrO.store(tXrX.load() * scale)",
    fixable=True,
)

OPERAND = describe(
    "invalid-operand",
    "An operation of the library gets something that it does not take",
    """
    Most often two arguments are swapped: `make_rmem_tensor` takes the shape first, and
    `allocate_tensor` the data type. A matrix instruction exists only for some types and shapes,
    and a warpgroup reads shared memory only in the layouts that its descriptors can describe.
    """,
    "sA = smem.allocate_tensor(layout, Float16)",
    "sA = smem.allocate_tensor(Float16, layout)",
)

SPACE = describe(
    "wrong-memory-space",
    "A tensor lies in memory that the operation cannot reach",
    """
    An asynchronous copy goes from global to shared memory, `ldmatrix` from shared memory to
    registers, and so on. `make_ptr` gives a generic address unless it is told otherwise. The
    compiler reports these as internal errors, with no line.

    A function that launches a kernel runs on the CPU. Reading an element of a global tensor there
    compiles, and then follows a device address; that is a warning.
    """,
    "start = make_ptr(Float32, address, assumed_align=16)  # then read with CopyG2SOp",
    "start = make_ptr(Float32, address, cute.AddressSpace.gmem, assumed_align=16)",
)

MISALIGNED = describe(
    "misaligned-copy",
    "A wide copy gets an operand that is not provably aligned and contiguous",
    """
    With `num_bits_per_copy`, each operand must be aligned to that many bits, along a mode of
    stride 1. A tensor without `assumed_align` promises one element. So does a pointer plus a
    runtime offset, even `tid * 4`, unless `cute.assume` or `.align` says more. The compiler
    reports this as an internal error, with no line.
    """,
    "mA = from_dlpack(a)  # then copied 128 bits at a time",
    "mA = from_dlpack(a, assumed_align=16)",
)

OUTSIDE_TRACE = describe(
    "outside-trace",
    "Host code calls a function that exists only while tracing",
    """
    Layouts and atoms are values of the compiler's IR, even when all their numbers are static. So
    `make_layout`, `size` and the like work only below a `@cute.jit` function.
    """,
    "TILE = cute.make_layout((64, 64))",
    """
    @cute.jit
    def launch(mA: cute.Tensor):
        tile = cute.make_layout((64, 64))
    """,
)
