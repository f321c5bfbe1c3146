"""What a chip is: its element types, cores, pipes, buffers and rates."""
