"""A device's power, temperature and clocks. Each reading is optional, and nothing here changes a setting."""
