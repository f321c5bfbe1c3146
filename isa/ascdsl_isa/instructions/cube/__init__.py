"""The cube unit's instructions: loads into L0, Mmad and Fixpipe."""
