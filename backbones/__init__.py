"""Encoders, their released weights, their kernels and their pre-training objectives."""
