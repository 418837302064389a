"""A bundle's cheaper variants: FP16, bf16, INT8 and the screened head."""
