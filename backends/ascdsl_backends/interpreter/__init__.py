"""Runs a launch on the modelled chip. Start reading at `driver`."""
