"""The design document: its content, its pictures, and the two formats that it is written in."""
