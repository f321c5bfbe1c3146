"""The instructions: what a definition states, and then one module per family."""
