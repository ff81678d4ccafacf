import os
import subprocess
import sys


def test_onnx_runtime_keeps_no_device_id_and_no_events_to_upload(tmp_path):
    script = (
        "import core.training.runtime, onnxruntime, onnxruntime.datasets;"
        "onnxruntime.InferenceSession(onnxruntime.datasets.get_example('sigmoid.onnx'))"
    )
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    subprocess.run([sys.executable, "-c", script], env=kept | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))
