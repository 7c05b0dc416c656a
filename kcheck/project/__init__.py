"""Files, modules, imports and classes. Loaded on demand; user code is never imported."""
