"""An autopilot's pose, live or from its log. skytile listens, and never steers."""
