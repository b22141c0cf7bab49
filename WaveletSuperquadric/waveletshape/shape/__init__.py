"""The paper's surface: a superquadric plus a displacement in a wavelet basis."""
