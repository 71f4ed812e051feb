"""What people read after a retrain. `page` writes the report, and `notes` has its plain words."""

PAGE = "report.html"
"""The report's name, in a retrain's folder and among its MLflow artifacts."""
