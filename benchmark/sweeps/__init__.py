"""Running many cells: in this process or on Ray, tuned or not, and never losing a finished run."""
