"""The inner loops. Each has a portable torch form, and faster forms that must agree with it."""
