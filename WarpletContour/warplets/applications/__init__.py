"""Applications of warplets: search, comparison, codebooks and surface patches."""
