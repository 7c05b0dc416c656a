"""The language server. Only `app`, `protocol` and `actions` need the `lsp` extra."""
