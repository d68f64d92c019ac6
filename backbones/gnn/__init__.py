"""Graph encoders: Hu et al.'s for molecules and proteins, and others for plain node features."""
