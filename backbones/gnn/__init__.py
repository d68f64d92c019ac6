"""The molecular and protein encoders of Hu et al. (2020)."""
