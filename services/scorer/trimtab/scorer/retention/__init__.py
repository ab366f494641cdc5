"""Deletes expired runs, and erases content on request."""
