"""Each pass reads a finished program, and gives the faults that it finds as facts."""
