"""Conjugate densities and shrinkage priors, which know nothing of images."""
