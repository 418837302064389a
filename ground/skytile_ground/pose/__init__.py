"""Where the camera was for each frame, and where it looked."""
