"""Getting the pretrained networks that a run asks for."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import timm
from huggingface_hub import constants as hub
from safetensors.torch import save
from torch import Tensor, nn

from core.errors import UserError
from core.models.transformer import Transformer
from core.models.trunk import Trunk
from core.settings import NO_TRANSFORMER, TrainSettings

_LONGEST_WAIT = 24 * 3600  # seconds. Set to over 24 days, the wait overflows, and the hub's client cannot connect


class SideBySide(nn.Module):
    """The maps of several networks, from the same pixels."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [features for network in self.networks for features in network(pixels)]


def serialised(network: nn.Module) -> tuple[bytes, str]:
    """The weights as safetensors, and their digest."""
    data = save({key: value.contiguous() for key, value in network.state_dict().items()})
    return data, hashlib.sha256(data).hexdigest()[:16]


def load_trunk(settings: TrainSettings) -> Trunk:
    name = settings.value("trunk")
    trunk = _load(name, "trunk", partial(Trunk, profile=settings.profile, detector=settings.detector, pretrained=True))
    if settings.on_vgg and trunk.architecture != "vgg16":
        raise UserError(f"The detector {settings.detector} in the profile paper is built on VGG16, not on {name}.")
    return trunk


def load_transformer(settings: TrainSettings) -> Transformer | None:
    name = settings.value("transformer")
    return None if name in (None, NO_TRANSFORMER) else _load(name, "transformer", partial(Transformer, pretrained=True))


def cap_wait_for_hub() -> None:
    hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)


def _load[Network: (Trunk, Transformer)](name: str, role: str, build: Callable[[str], Network]) -> Network:
    """By timm's name, downloading if need be, or from a folder with timm's `config.json` and weights."""
    is_folder = Path(name).is_dir()
    if not is_folder and not timm.is_model(name):
        raise UserError(f"The {role} {name} is neither a timm model nor a folder.")
    cap_wait_for_hub()
    try:
        return build(f"local-dir:{name}" if is_folder else name)
    except UserError:
        raise
    except Exception as error:  # timm and the hub's client raise many unrelated types
        cause = str(error).strip().partition("\n")[0]
        if is_folder:
            raise UserError(f"The {role} in {name} could not be loaded: {cause}") from None
        raise UserError(
            f"The pretrained weights of {name} could not be downloaded from Hugging Face. Check the connection, or "
            f"give as the {role} a folder with that model's config.json and model.safetensors"
            f"{f', or {NO_TRANSFORMER}' if role == 'transformer' else ''}. ({cause})"
        ) from None
