"""The image with its boxes, as every workspace shows it."""
