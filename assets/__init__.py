"""Files that the window loads: its icon and style sheet."""
