"""Export a campaign's meta-data to files."""
