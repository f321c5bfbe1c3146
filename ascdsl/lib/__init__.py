"""Libraries for the host, under pyasc's names."""
