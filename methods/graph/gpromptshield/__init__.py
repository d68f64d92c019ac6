"""GPromptShield, and the pseudo-labels of its second strategy."""
