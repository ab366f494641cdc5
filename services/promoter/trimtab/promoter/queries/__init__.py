"""Read-only queries of the promoter's tables, for the other services and for reports."""
