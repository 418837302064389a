"""`report`: one HTML file that opens offline, computed from files on disk."""
