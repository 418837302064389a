"""A Tello on loopback UDP."""
