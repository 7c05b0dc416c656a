"""Reasoning about compile-time conditions. It knows neither Python nor any DSL."""
