"""From a picture to boxes or a mask, through a back end."""
