"""Records an `anthropic` client's calls. Nothing else in the SDK imports that package."""

from trimtab.sdk.anthropic._middleware import wrap

__all__ = ["wrap"]
