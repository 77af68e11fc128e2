"""What the design document says, a file for each part. Nothing here knows of a format."""
