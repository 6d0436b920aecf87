"""The sections of the page. Each turns diagnostics into sentences, tables and charts."""
