"""`--video-out`: the camera's picture with its boxes, as H.264 in RTP."""
