"""Vision GNNs: pyramid and isotropic ViG, MobileViG, GreedyViG and ViHGNN."""
