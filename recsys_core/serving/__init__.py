"""An HTTP server that follows a model's champion."""
