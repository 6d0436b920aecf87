"""Tables in pieces: small, picklable partitions that each read their own rows."""
