"""Everything that touches the job. Collectors record what happened, and analyzers say what it means."""
