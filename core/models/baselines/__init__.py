"""torchvision's detectors, made to take object weights, a trunk's maps and OA-MIL."""
