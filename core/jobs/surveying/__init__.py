"""Running an ensemble on any images and videos, and counting what it finds."""
