"""Results as JSON, tables and figures."""
