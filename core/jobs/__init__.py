"""The work that both front ends start.

A job is a function of a `Monitor` and plain arguments. It reports through the monitor, stops when the monitor says
so, and returns a plain result. Jobs import torch only when they run, so that the window never does.
"""
