"""What each release of a DSL offers, and the rules about names that it does not."""
