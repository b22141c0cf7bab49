"""Reading contours, and the stored forms of settings and shape spaces."""
