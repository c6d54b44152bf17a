"""From examples to site statistics: alignment, copies, and boxes for images without any."""
