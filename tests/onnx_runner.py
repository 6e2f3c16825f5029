"""Running an ONNX file. onnxruntime is imported late, so that a child process can first choose which one."""

import sys

import numpy as np


def prefer(folder):
    sys.path.insert(0, folder)


def version():
    import onnxruntime

    return onnxruntime.__version__


def run(document, inputs):
    import onnxruntime

    session = onnxruntime.InferenceSession(document)
    feed = {}
    for each in session.get_inputs():
        values = inputs[each.name]
        is_text = each.type == "tensor(string)"
        feed[each.name] = np.array([value or "" for value in values], object) if is_text else np.array(values, float)
    outputs = zip(session.get_outputs(), session.run(None, feed), strict=True)
    return {each.name: found.tolist() for each, found in outputs}
