"""A run's ensemble as one ONNX graph.

The networks and their decoding are traced from torch. The steps that prediction takes in OpenCV and NumPy cannot be
traced, so each is written here in ONNX's operators, and a test holds it to its original.
"""
