"""What `--method baselines` stands for. Only names are here, so that tables are made without torch."""

ALL_BASELINES = "baselines"
WITHOUT_A_BACKBONE = ("forest", "wl_kernel", "mlp", "sgc", "h2gcn", "label_propagation")
BASELINES = (*WITHOUT_A_BACKBONE, "scratch", "lora")
