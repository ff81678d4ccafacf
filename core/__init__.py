"""Everything that SWIPENET Studio computes and stores. Nothing here knows Qt."""

import os

# ONNX Runtime and the model hub's client report on their use unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
