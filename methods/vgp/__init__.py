"""Vision Graph Prompting, as its paper defines it and as its code was released."""
