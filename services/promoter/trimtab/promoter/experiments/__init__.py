"""Canaries and watches: reads their units from the ledger, and has the core judge them."""
