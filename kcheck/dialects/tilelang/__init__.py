"""The TileLang driver: traces a kernel into a small program, and reads facts from that."""
