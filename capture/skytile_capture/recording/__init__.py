"""A flight's recording: its writer, its reader, and its frames as a source."""
