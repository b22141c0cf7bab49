"""External file formats. Files are LPS and arrays are RAS; the conversion happens here."""
