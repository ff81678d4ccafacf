"""A run as one HTML file, for a reader who has never seen the tool."""
