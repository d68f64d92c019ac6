"""RELIEF, which learns by reinforcement which nodes to prompt and with what."""
