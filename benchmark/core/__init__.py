"""What methods, backbones and datasets share. Nothing here imports any of the three."""
