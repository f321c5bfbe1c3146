"""The cube unit's instructions, and the DMA copies of both kinds of core."""
