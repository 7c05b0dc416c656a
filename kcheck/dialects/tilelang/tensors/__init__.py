"""Checks of shapes, element types and fragment layouts."""
