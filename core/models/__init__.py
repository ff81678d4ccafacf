"""The networks, their anchors and their loss."""
