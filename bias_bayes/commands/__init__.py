"""The subcommands of `bias-bayes`. Their docstrings are their help."""
