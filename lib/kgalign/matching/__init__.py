"""From scores to ranks and links: search, decoders, selection and metrics."""
