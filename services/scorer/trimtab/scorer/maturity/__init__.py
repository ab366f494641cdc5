"""The watermark, which says how far the scorer has read, and the work that waits for it."""
