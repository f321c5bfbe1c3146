"""The register instructions of dav-3510, of which a vector function is made."""
