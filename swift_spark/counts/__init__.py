"""What a scan leaves of the rows: small statistics that add."""
