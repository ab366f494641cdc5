"""Read-only reports, built from the services' named queries and the run store."""
