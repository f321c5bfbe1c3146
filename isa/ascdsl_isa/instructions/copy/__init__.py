"""The DMA copies between GM and the buffers, on both kinds of core."""
