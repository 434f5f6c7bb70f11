"""Choose problems, have them labeled, and store the results in a campaign."""
