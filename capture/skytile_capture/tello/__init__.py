"""A Tello's protocol: its ports, commands, state packets and video."""
