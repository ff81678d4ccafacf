"""The built-in sample: a seeded, synthetic seabed survey with planted label errors."""
