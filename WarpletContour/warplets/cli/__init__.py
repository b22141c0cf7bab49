"""The `warplets` command."""
