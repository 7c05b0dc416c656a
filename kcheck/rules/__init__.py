"""What the rules of all DSLs share: findings, and the checks on the engine's own facts."""
