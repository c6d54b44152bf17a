"""From examples to a `Fit`, and from a `Fit` to its files and back."""
