"""The module panel, one file for each section."""
