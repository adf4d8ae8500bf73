"""Running a network."""

import os
from typing import Any


def open_session(graph: bytes) -> Any:
    """Load an ONNX graph on one thread: recordings, not frames, are what is shared among cores."""
    # ONNX Runtime reports its use to its makers unless told not to, and starts as it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
