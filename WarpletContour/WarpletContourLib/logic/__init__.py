"""The module's actions on MRML nodes. They need neither Qt nor a main window."""
