"""The `swipenet` command: argument handling and printing."""
