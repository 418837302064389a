"""Flying a Tello and recording it: the link, the pilot, the recorder, and a simulator."""
