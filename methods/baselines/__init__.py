"""What every prompt is compared with."""
