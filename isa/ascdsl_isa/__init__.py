"""What the machine is: its types, buffers, pipes, instructions and Programs."""
