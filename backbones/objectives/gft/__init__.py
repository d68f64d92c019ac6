"""GFT's pre-training, and the codebook that it leaves for the `gft` method."""
