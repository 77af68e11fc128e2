"""The geometry of the HTML report's pictures. The templates turn it into SVG."""
