"""Programs: their statements and scalar expressions, and the verifier."""
