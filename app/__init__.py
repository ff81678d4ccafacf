"""The window. Widgets draw state and emit intent; `core` computes and stores."""
