"""The keys under which shape spaces, summaries and saved scenes store `Settings`."""

from collections.abc import Mapping
from typing import Any

from waveletshape.core.errors import InputError
from waveletshape.io.validation import Record

from ..settings import Settings

# The keys belong to the stored formats, and must not change if a field is renamed.
_KEY_BY_FIELD = {
    "points": "points",
    "segment": "segment",
    "terms": "terms",
    "modes": "modes",
    "length": "length",
    "form": "form",
    "prototype": "prototype",
    "weighted": "weighted",
    "sliding": "sliding",
}
_FIELD_BY_KEY = {key: field for field, key in _KEY_BY_FIELD.items()}


def encode_settings(settings: Settings) -> Record:
    """Return `settings` as a JSON-compatible record."""
    return {key: getattr(settings, field) for field, key in _KEY_BY_FIELD.items()}


def decode_settings(record: Mapping[str, Any]) -> Settings:
    """Return the settings stored in `record`. A missing key gives the default value."""
    return Settings(**_rename_keys(record, _FIELD_BY_KEY))


def encode_setting_changes(changes: Mapping[str, Any]) -> Record:
    """Return `changes`, keyed by fields of `Settings`, under their stored keys and unvalidated."""
    return _rename_keys(changes, _KEY_BY_FIELD)


def _rename_keys(values: Mapping[str, Any], new_keys: Mapping[str, str]) -> Record:
    for key in values:
        if key not in new_keys:
            raise InputError(f"Unknown setting {key!r:.40}: choose from {', '.join(new_keys)}.")
    return {new_keys[key]: value for key, value in values.items()}
