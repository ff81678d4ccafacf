"""The training loop and all that feeds it."""
