"""The terminal, which the command line shares with the cockpit of `skytile.fly`."""
