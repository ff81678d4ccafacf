"""Turning torch code into parts of an ONNX graph."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx_ir as ir
import torch
from onnxscript import optimizer
from torch import Tensor, nn
from torch.fx import config as fx_config

from core.training.portable.symbols import OPSET, Symbol, constant, inline

Example = tuple[Tensor, dict[int, Any]]  # an input, and the `torch.export.Dim` of each axis that varies


class _Applied(nn.Module):
    def __init__(self, function: Callable[..., Sequence[Tensor]], network: nn.Module | None) -> None:
        super().__init__()
        self.function, self.network = function, network

    def forward(self, inputs: list[Tensor]) -> Sequence[Tensor]:
        return tuple(self.function(*inputs))


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own affairs, and spends a tenth of its time on noting stacks."""
    level, stackless = logging.root.manager.disable, fx_config.do_not_emit_stack_traces
    logging.disable(logging.WARNING)
    fx_config.do_not_emit_stack_traces = True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
        fx_config.do_not_emit_stack_traces = stackless


def _as_inputs(graph: ir.Graph) -> dict[str, Any]:
    """Turn the graph's stored tensors into further inputs, and return them by name."""
    tensors = {name: value.const_value for name, value in graph.initializers.items()}
    for name in tensors:
        graph.inputs.append(value := graph.initializers.pop(name))
        value.const_value = None
    return tensors


class Traced:
    """Tracing takes seconds, so weights are left open: one trace serves all networks of the same build."""

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], examples: Sequence[Example], network: nn.Module | None = None
    ) -> None:
        """`network` holds the weights that `function` uses."""
        inputs, axes = map(list, zip(*examples, strict=True))
        applied = _Applied(function, network).eval()
        for layer in applied.modules():
            if vars(layer).get("inplace"):  # such activations are taken apart, which triples the time to trace them
                vars(layer)["inplace"] = False
        with _quietly(), torch.no_grad():
            program = torch.onnx.export(
                applied,
                (inputs,),
                dynamic_shapes=(axes,),
                opset_version=OPSET,
                optimize=False,  # it would fold these weights in; a runtime does that for each network
                verbose=False,
            )
        assert program
        graph = program.model.graph
        self._tensors = _as_inputs(graph)
        # Until its zero bias is a constant, ONNX Runtime merges no batch norm into a convolution.
        optimizer.fold_constants(program.model)
        self._tensors |= _as_inputs(graph)
        for node in graph:
            for value in node.outputs:
                value.shape = None  # a runtime would take a named length to be the same in every member
        self._function = ir.Function("", "traced", graph=graph, attributes=[])

    def __call__(self, *inputs: Symbol, network: nn.Module | None = None) -> list[Symbol]:
        """With the weights of `network`, in place of those that it was traced with."""
        weights = self._tensors | (network.state_dict(prefix="network.") if network else {})
        return inline(self._function, [*inputs, *(constant(weights[name].numpy()) for name in self._tensors)])
