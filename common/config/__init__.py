"""Settings and portfolios: the JSON-serializable configuration of a campaign."""
