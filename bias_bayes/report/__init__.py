"""A fit's plots, and the page that holds them. Each plot is one call, as in `plot_count(fit, axes=axes)`."""

from bias_bayes.report.charts import (
    plot_count,
    plot_evidence,
    plot_evidence_split,
    plot_relevance,
    plot_roc,
    plot_sensitivity,
    plot_trace,
    plot_tradeoff,
    plot_waic,
)
from bias_bayes.report.figures import figure
from bias_bayes.report.overlays import (
    plot_coassignment,
    plot_design,
    plot_detections,
    plot_inferred_box,
    plot_outlines,
    plot_regions,
)
from bias_bayes.report.page import report_html

__all__ = [
    "figure",
    "plot_coassignment",
    "plot_count",
    "plot_design",
    "plot_detections",
    "plot_evidence",
    "plot_evidence_split",
    "plot_inferred_box",
    "plot_outlines",
    "plot_regions",
    "plot_relevance",
    "plot_roc",
    "plot_sensitivity",
    "plot_trace",
    "plot_tradeoff",
    "plot_waic",
    "report_html",
]
