"""The register code of the scalar units, of vector functions and of templates."""
