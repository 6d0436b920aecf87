"""Reading tables, deciding what each column is, and encoding them as numbers."""
