"""Pre-training objectives, one a file, and the augmentations and losses that they share."""
