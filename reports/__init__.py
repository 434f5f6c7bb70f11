"""Output for users: campaign status, console formatting, exports and HTML reports."""
