from huggingface_hub import constants as hub

from core.models import pretrained
from core.settings import TrainSettings


def test_an_endless_wait_for_the_hub_is_cut_to_one_that_the_system_can_time(monkeypatch):
    waits = []
    monkeypatch.setattr(hub, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr(pretrained, "Transformer", lambda name, pretrained: waits.append(hub.HF_HUB_ETAG_TIMEOUT))
    pretrained.load_transformer(TrainSettings())
    assert 3600 < waits[0] < 2**31 / 1000
