"""A vector type for Numba, and the means to write its operations as portable LLVM instructions.

A value of type `Lanes` takes `+ - * / < > == !=`, against its like or against a scalar.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Without an instruction for it, LLVM turns a masked load into a branch for each lane.
_HAS_MASKED_LOADS = "+avx2" in FEATURES
INT = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    """Numba's type for a vector of `count` elements."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{dtype}x{count}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


class Emitter:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.ir, self.values = context, builder, values
        self.kinds, self.result = signature.args, signature.return_type

    def lanes(self, position: int, kind: Lanes | None = None) -> Any:
        """An argument as lanes of `kind`; a scalar is repeated."""
        value, given, kind = self.values[position], self.kinds[position], kind or self.result
        if isinstance(given, Lanes):
            return value
        return self.repeat(self.context.cast(self.ir, value, given, kind.dtype), kind.count)

    def repeat(self, scalar: Any, count: int) -> Any:
        first = self.ir.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, INT(0))
        return self.shuffle(first, first, [0] * count)

    def shuffle(self, a: Any, b: Any, picks: Any) -> Any:
        return self.ir.shuffle_vector(a, b, ir.VectorType(INT, len(picks))(list(picks)))

    def call(self, name: str, *values: Any, suffix: str = "") -> Any:
        """An LLVM intrinsic whose result has the type of its last argument."""
        vector = values[-1].type
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}{suffix}"
        shape = ir.FunctionType(vector, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.ir.module, shape, full_name)
        return self.ir.call(function, values)

    def array(self, position: int) -> Any:
        """An array argument's fields."""
        fields = self.context.make_array(self.kinds[position])
        return fields(self.context, self.ir, self.values[position])

    def address(self, position: int, offset: Any, count: int) -> Any:
        """Where `count` elements start, `offset` elements into an array argument."""
        array = self.array(position)
        vector = ir.VectorType(self.context.get_data_type(self.kinds[position].dtype), count)
        return self.ir.bitcast(self.ir.gep(array.data, [offset]), vector.as_pointer())

    def row_start(self, rows: int, numbers: int, lane: int) -> Any:
        """The flat offset of a lane's row, from the arguments at these positions."""
        width = self.ir.extract_value(self.array(rows).shape, 1)
        number = self.ir.load(self.ir.gep(self.array(numbers).data, [INT(lane)]))
        return self.ir.mul(self.ir.sext(number, width.type), width)

    def prefetch(self, position: int, offset: Any) -> None:
        address = self.ir.bitcast(self.address(position, offset, 1), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
        function = cgutils.get_or_insert_function(self.ir.module, shape, "llvm.prefetch.p0")
        # The three constants ask to read, into the second-level cache, as data.
        self.ir.call(function, [address, INT(0), INT(2), INT(1)])

    def doubles(self, value: Any) -> Any:
        return self.ir.fpext(value, ir.VectorType(ir.DoubleType(), value.type.count))

    def join(self, a: Any, b: Any) -> Any:
        return self.shuffle(a, b, range(2 * a.type.count))

    def first(self, position: int, offset: Any, available: Any, count: int) -> Any:
        """`count` elements of an array argument; 0 beyond the first `available`."""
        address = self.address(position, offset, count)
        numbers, zeros = ir.VectorType(INT, count)(list(range(count))), address.type.pointee(None)
        mask = self.ir.icmp_signed("<", numbers, self.repeat(self.ir.trunc(available, INT), count))

        def masked() -> Any:
            return self.call("masked.load", address, INT(4), mask, zeros, suffix=".p0")

        if _HAS_MASKED_LOADS:
            return masked()
        # All the elements can be read anywhere but at the very end of the array.
        stop, read = (
            self.ir.add(offset, offset.type(count)),
            cgutils.alloca_once(self.ir, zeros.type),
        )
        inside = self.ir.icmp_signed("<=", stop, self.array(position).nitems)
        with self.ir.if_else(inside, likely=True) as ways:
            with ways[0]:
                self.ir.store(self.ir.select(mask, self.ir.load(address, align=4), zeros), read)
            with ways[1]:
                self.ir.store(masked(), read)
        return self.ir.load(read)


def operation(signature: Any, emit: Callable[[Emitter], Any]) -> Any:
    return signature, lambda *args: emit(Emitter(*args))


def first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _define_operator(function: Any, instruction: str) -> None:
    compares = not instruction.isalpha()

    def result(a: Any, b: Any) -> Any:
        kind = first_lanes(a, b)
        return Lanes(types.boolean, kind.count) if kind and compares else kind

    def lower(*args: Any) -> Any:
        e = Emitter(*args)
        a, b = (e.lanes(position, first_lanes(*e.kinds)) for position in (0, 1))
        whole = isinstance(a.type.element, ir.IntType)
        if not compares:
            return getattr(e.ir, instruction if whole else f"f{instruction}")(a, b)
        if whole:
            return e.ir.icmp_signed(instruction, a, b)
        # As for scalars, NaN is unequal to everything and fails every other comparison.
        return (e.ir.fcmp_unordered if instruction == "!=" else e.ir.fcmp_ordered)(
            instruction, a, b
        )

    type_callable(function)(lambda context: result)
    for pair in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *pair)(lower)


for _function, _instruction in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.lt: "<",
    operator.gt: ">",
    operator.eq: "==",
    operator.ne: "!=",
}.items():
    _define_operator(_function, _instruction)


def vector_function(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(define)  # type: ignore[no-any-return]
