"""Running a frozen convolutional network in ONNX Runtime, which on a CPU is about three times as fast as torch."""

import io
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from core.training.devices import on_device

Network = Callable[[Tensor], list[Tensor]]  # from pixels to maps


def quickest(network: nn.Module, device: torch.device) -> Network:
    on_device(network, device)
    return _InRuntime(network) if device.type == "cpu" else network


class _InRuntime:
    """Stands in for a network that takes pixels. Each core takes whole pictures, which beats sharing each layer."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._sessions: dict[torch.Size, onnxruntime.InferenceSession] = {}  # by a picture's shape

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        if pixels.shape[1:] not in self._sessions:
            self._sessions[pixels.shape[1:]] = self._session(pixels[:1])
        session = self._sessions[pixels.shape[1:]]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            each = pool.map(lambda picture: session.run(None, {"pixels": picture[None]}), pixels.numpy())
            return [torch.from_numpy(np.concatenate(maps)).permute(0, 3, 1, 2) for maps in zip(*each, strict=True)]

    def _session(self, example: Tensor) -> onnxruntime.InferenceSession:
        graph, options = io.BytesIO(), onnxruntime.SessionOptions()
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            # The older exporter takes a third of a second, and the newer one ten times as long.
            torch.onnx.export(_ChannelsLast(self._network), (example,), graph, input_names=["pixels"], dynamo=False)  # type: ignore[arg-type]
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        return onnxruntime.InferenceSession(graph.getvalue(), options, ["CPUExecutionProvider"])


class _ChannelsLast(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.eval()  # the exporter leaves the network in this mode

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [features.permute(0, 2, 3, 1) for features in self.network(pixels)]
