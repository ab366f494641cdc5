"""Whether a real language model improves its own prompt, through the gate."""
