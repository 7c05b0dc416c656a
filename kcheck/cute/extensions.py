"""Adds the observers whose rules are not about staging to the CuTe driver."""

from kcheck.cute.driver import CuteEvaluator
from kcheck.cute.entries import CuteEntries


class Extended(CuteEvaluator):
    pass


class ExtendedEntries(CuteEntries):
    ev: Extended
