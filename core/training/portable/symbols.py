"""Writing an ONNX graph as array code: `op.Floor(x[:, 0] / 2)` adds its nodes to the graph being built."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike
from onnxscript import GraphBuilder

OPSET = 18  # the first with antialiased resizing
_IR_VERSION = 8  # the oldest for that opset, which the most runtimes read
_END = 2**62

_builder: ContextVar[GraphBuilder] = ContextVar("builder")
_serial = count()  # names must be unique across a graph and those nested in it


def _binary(operator: str, reflected: bool = False) -> Callable[[Symbol, Any], Symbol]:
    return lambda own, other: getattr(op, operator)(*((other, own) if reflected else (own, other)))


class Symbol:
    """A tensor of the graph. A number that meets one takes its type, and integers divide without a remainder."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    __add__, __sub__, __mul__, __truediv__ = _binary("Add"), _binary("Sub"), _binary("Mul"), _binary("Div")
    __radd__, __rsub__ = _binary("Add", reflected=True), _binary("Sub", reflected=True)
    __rmul__, __rtruediv__ = _binary("Mul", reflected=True), _binary("Div", reflected=True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__, __or__, __matmul__ = _binary("And"), _binary("Or"), _binary("MatMul")

    def __abs__(self) -> Symbol:
        return op.Abs(self)

    def __bool__(self) -> bool:
        raise TypeError("A symbol has no value until the graph runs. Use `either`.")

    def __getitem__(self, key: Any) -> Symbol:
        """As in NumPy, with None, numbers, slices without a step, and symbols that hold indices."""
        parts, result = key if isinstance(key, tuple) else (key,), self
        for place, part in reversed(list(enumerate(parts))):
            axis = sum(each is not None for each in parts[:place])
            if part is None:
                result = op.Unsqueeze(result, [axis])
            elif not isinstance(part, slice):
                result = op.Gather(result, part, axis=axis)
            elif part != slice(None):
                result = op.Slice(result, [part.start or 0], [_END if part.stop is None else part.stop], [axis])
        return result

    def where(self, mask: Symbol) -> Symbol:
        """Those of the rows."""
        return self[op.NonZero(mask)[0]]

    def astype(self, dtype: DTypeLike) -> Symbol:
        return op.Cast(self, to=ir.DataType.from_numpy(np.dtype(dtype)))

    @property
    def shape(self) -> Symbol:
        return op.Shape(self)


class _Operators:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        def apply(*inputs: Any, **attributes: Any) -> Any:
            values = [each.value if isinstance(each, Symbol) else each for each in inputs]
            outputs = getattr(_builder.get().op, name)(*values, **attributes)
            return Symbol(outputs) if isinstance(outputs, ir.Value) else list(map(Symbol, outputs))

        return apply


op = _Operators()


def constant(values: ArrayLike, dtype: DTypeLike | None = None) -> Symbol:
    """Kept in the innermost graph, as ONNX Runtime repacks only the weights that it finds there."""
    tensor = ir.tensor(np.asarray(values, dtype, order="C"))
    value = ir.val(f"constant{next(_serial)}", tensor.dtype, tensor.shape.numpy(), const_value=tensor)
    _builder.get().graph.register_initializer(value)
    return Symbol(value)


def inline(function: ir.Function, inputs: Sequence[Symbol]) -> list[Symbol]:
    outputs = _builder.get().call_inline(function, *(each.value for each in inputs))
    return list(map(Symbol, [outputs] if isinstance(outputs, ir.Value) else outputs))


@contextmanager
def _building(inputs: Sequence[ir.Value] = ()) -> Iterator[ir.Graph]:
    graph = ir.Graph(inputs, [], nodes=[], opset_imports={"": OPSET}, name=f"graph{next(_serial)}")
    builder = GraphBuilder(graph, parent=_builder.get(None))
    builder.push_module(str(graph.name))
    with _builder.set(builder):
        yield graph


def either(condition: Symbol, then: Callable[[], Symbol], otherwise: Callable[[], Symbol]) -> Symbol:
    """Only one of the two is computed."""
    branches = {}
    for name, branch in (("then_branch", then), ("else_branch", otherwise)):
        with _building() as branches[name]:
            branches[name].outputs.append(op.Identity(branch()).value)
    return op.If(condition, **branches)


def _loop(times: Symbol | None, step: Callable[..., Sequence[Symbol]], first: Sequence[Symbol]) -> list[Symbol]:
    """`going, *state = step(turn, going, *state)`, so many times or for as long as `going`."""
    turn, going = (ir.val(f"loop{next(_serial)}", dtype, []) for dtype in (ir.DataType.INT64, ir.DataType.BOOL))
    state = [ir.val(f"state{next(_serial)}", each.value.dtype) for each in first]
    with _building([turn, going, *state]) as body:
        body.outputs.extend(each.value for each in step(*map(Symbol, body.inputs)))
    last = op.Loop(times, constant(True), *first, body=body, _outputs=len(first))
    return last if isinstance(last, list) else [last]


def repeated(times: Symbol, step: Callable[..., Sequence[Symbol]], first: Sequence[Symbol]) -> list[Symbol]:
    """`state = step(turn, *state)`, from the state `first` and turn 0."""
    return _loop(times, lambda turn, going, *state: [op.Identity(going), *step(turn, *state)], first)


def settled(step: Callable[[Symbol], Symbol], first: Symbol) -> Symbol:
    """`state = step(state)`, until that changes nothing."""

    def again(_turn: Symbol, _going: Symbol, before: Symbol) -> list[Symbol]:
        after = step(before)
        return [op.ReduceSum(abs(after - before), keepdims=0) > 0, after]

    return _loop(None, again, [first])[0]


def joined(times: Symbol, step: Callable[[Symbol], Sequence[Symbol]], empty: Sequence[Symbol]) -> list[Symbol]:
    """For each of the results of `step`, its rows from `step(0)`, `step(1)` and so on. `empty` gives their shapes."""

    def longer(turn: Symbol, *so_far: Symbol) -> list[Symbol]:
        return [op.Concat(*pair, axis=0) for pair in zip(so_far, step(turn), strict=True)]

    return repeated(times, longer, empty)


def model_of(function: Callable[..., Sequence[Symbol]], inputs: list[ir.Value], outputs: list[ir.Value]) -> ir.Model:
    """`inputs` and `outputs` declare the name, type and shape of the function's arguments and results."""
    with _building(inputs) as graph:
        for result, declared in zip(function(*map(Symbol, inputs)), outputs, strict=True):
            graph.outputs.append(value := op.Identity(result).value)
            value.name, value.type, value.shape = declared.name, declared.type, declared.shape
    return ir.Model(graph, ir_version=_IR_VERSION)
