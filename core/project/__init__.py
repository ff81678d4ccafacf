"""The project store: one folder, one SQLite file."""
