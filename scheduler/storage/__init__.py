"""Every SQL statement on a campaign's database. The connection is private to this package."""
