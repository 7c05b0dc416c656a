"""What the passes find."""

from dataclasses import dataclass
from typing import ClassVar

from kcheck.engine.facts import Fact


@dataclass(frozen=True, eq=False)
class DeviceFact(Fact):
    shows_on_device: ClassVar[bool] = True
