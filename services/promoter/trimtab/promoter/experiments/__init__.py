"""Canaries and watches: reads their units from the run store, and has the domain judge them."""
