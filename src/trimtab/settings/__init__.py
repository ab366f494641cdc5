"""Settings: from flags, then `TRIMTAB_*` variables, then a file, then the local stack."""

from trimtab.settings.providers import ModelProvider
from trimtab.settings.sources import load_settings
from trimtab.settings.values import Settings, SettingsError

__all__ = ["ModelProvider", "Settings", "SettingsError", "load_settings"]
