"""What a run is told: configuration files, targets and the choice of rules."""
