"""A flight's processes: starting them, their messages, and their shared clock."""
