"""From files to events, vocabularies and padded Parquet."""
