"""What a kernel does on the device, whichever DSL it is written in."""
