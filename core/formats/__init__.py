"""Reading and writing images and label files."""
