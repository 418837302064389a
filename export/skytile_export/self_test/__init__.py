"""`doctor --self-test`: holds this device's GPU path against the CPU's, and times the 4K case."""
