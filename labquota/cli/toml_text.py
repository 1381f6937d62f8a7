"""Values as they are written on one line of a study file."""

import json


def inline_toml(value: object) -> str:
    """A value in TOML. A gate's `rule` comes first, and a whole number has no point."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key != "rule")
        pairs = (f"{_toml_key(key)} = {inline_toml(value[key])}" for key in keys)
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False)


def _toml_key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else inline_toml(key)
