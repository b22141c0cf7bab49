"""Running one task on many cases: parallel, resumable, and isolated from each other's errors."""
