"""What the analyzer takes each name and each block of a file for, and why."""
