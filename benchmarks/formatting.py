"""Format results for the Markdown tables of docs/figures.md."""

from metaloom.scheduler.metadata.bootstrap import compute_interval


def format_estimate(statistics, decimals):
    """Format "value [low, high]". `statistics` holds the sample's value, then the resamples'."""
    estimate = compute_interval(statistics)
    value, low, high = (f"{x:.{decimals}f}" for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} [{low}, {high}]"


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
