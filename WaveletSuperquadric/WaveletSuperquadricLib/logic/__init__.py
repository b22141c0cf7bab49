"""This module's actions: read nodes, call a workflow, write nodes. Needs no Qt."""
