"""From paths and URLs to rows of raw cells, whatever the file's format."""
